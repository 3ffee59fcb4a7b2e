"""What comes from the table of commands: errors, help, the manual page and completion."""

import re
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli, Exit

pytestmark = [pytest.mark.own_core_plan, pytest.mark.long_on("five-threads")]
GUIDE = Path(__file__).parents[3] / "docs" / "cli.md"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("topc list", "Did you mean `ramjet topic`?"),
        ("produce t", "Did you mean `ramjet send`?"),
        ("lag g", "Did you mean `ramjet group lag`?"),
        ("tail t --form now", "Did you mean --from?"),
        ("tail t --from yesterday", "--from takes start, now"),
        ("tail t --count", "--count needs a value"),
        ("tail t --json --raw", "--json and --raw do not go together"),
        ("tail", "needs TOPIC"),
        ("send t x --delay 5", "a duration with its unit"),
        ("send a.b x", "topic"),
        ("send t x -p novalue", "NAME=VALUE"),
        ("group reset g --to 5", "an offset belongs to one queue"),
        ("\x1b[2J", '"\\x1b[2J"'),
    ],
)
def test_a_mistake_is_explained(cli, arguments, words):
    result = cli(*arguments.split(), status=Exit.USAGE)
    assert words in result.err
    assert result.out == ""


def test_the_manual_is_clean_and_agrees_with_the_guide(offline):
    page = offline("manual").bytes
    shown = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"],
        input=page,
        capture_output=True,
        check=True,
    )
    assert shown.stderr == b""
    manual, guide = shown.stdout.decode(), GUIDE.read_text()
    commands = re.findall(
        r"^   ramjet ([a-z]+(?: [a-z]+(?= ))?) .*\[options\]$", manual, re.MULTILINE
    )
    assert len(commands) > 25
    assert [
        each for each in commands if f"`{each}" not in guide and f"ramjet {each}" not in guide
    ] == []
    for status in Exit:
        meaning = re.search(rf"^ +{status.value} +(.+)$", manual, re.MULTILINE)[1]
        assert f"| {status.value} | {meaning.removesuffix('.')} |" in guide


def test_help_fits_a_terminal_and_comes_either_way(offline):
    shown = offline("help", "group", "reset")
    assert shown.out == offline("group", "reset", "-h").out
    assert "ramjet group reset billing --to -2h" in shown.out
    assert max(map(len, shown.lines + offline("--help").lines)) <= 80


def bash(line):
    words = " ".join(f"'{word}'" for word in re.findall(r"[:=]|[^ :=]+|(?<= )$", line))
    script = f"""source <(ramjet completion bash); COMP_LINE='{line}' COMP_POINT={len(line)}
        COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _ramjet; echo "${{COMPREPLY[@]}}" """
    return ["bash", "-c", script]


def zsh(line):
    script = f"""compdef() {{ }}; _describe() {{ print -l -- ${{${{(P)2}}%%:*}} }}
        source <(ramjet completion zsh); line='{line}'
        words=("${{(@s: :)line}}"); CURRENT=$#words; _ramjet"""
    return ["zsh", "-fc", script]


def fish(line):
    return [
        "fish",
        "--no-config",
        "-c",
        f"ramjet completion fish | source; complete -C '{line}' | cut -f1",
    ]


@pytest.mark.parametrize("shell", [bash, zsh, fish])
def test_shells_complete_commands_options_and_names(stage, cli, topic, shell, tmp_path):
    env = cli.env | {"PATH": f"{cli.path.parent}:{cli.env['PATH']}", "HOME": str(tmp_path)}
    del env["RAMJET_NAMESERVER"]

    def complete(line):
        line = f"ramjet -n {stage.broker.nameserver} {line}"
        return set(subprocess.check_output(shell(line), env=env, text=True).split())

    assert complete("t") == {"tail", "timers", "top", "topic"}
    assert complete("group l") == {"list", "lag"}
    assert complete("tail t --fr") == {"--from"}
    assert complete("user update x --state ") == {"enabled", "disabled"}
    assert complete("tail t --from=s") == {"start" if shell is bash else "--from=start"}
    assert topic in complete("tail ")


def test_the_command_starts_without_the_libraries_that_few_runs_need(offline):
    """A function that is missing from tools/cli/deferred.c brings its library back."""
    command = ["readelf", "-d", offline.path]
    dynamic = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    needed = set(re.findall(r"\[lib(\w+)\.so", dynamic))
    assert "c" in needed
    assert not needed & {"ssl", "crypto", "snappy"}


def test_a_run_that_cannot_load_openssl_says_so_and_others_work(stage, topic, tmp_path):
    (tmp_path / "libssl.so.3").touch()
    cli = Cli(stage.broker, LD_LIBRARY_PATH=str(tmp_path))
    assert "libssl.so.3" in cli("send", topic, "sealed", "--tls", status=Exit.FAILED).err
    cli("send", topic, "plain")
    assert cli("tail", topic, "--exit").lines == ["plain"]
