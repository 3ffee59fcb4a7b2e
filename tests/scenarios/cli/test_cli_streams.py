"""`ramjet send` and `ramjet tail`."""

import base64
import os
import random
import signal
import subprocess
from contextlib import ExitStack

import pytest

from support.cli import Cli, Exit, finish
from support.stage import unique
from support.waiting import eventually, next_millisecond, now_ms
from support.wire import Wire

once = pytest.mark.long_on("five-threads")


def numbered(start, end):
    return b"".join(b"%d\n" % number for number in range(start, end))


def stored(wire, topic, count):
    """Waits for `count` messages in all of the topic's four queues."""
    eventually(lambda: sum(wire.max_offset(topic, q) for q in range(4)) >= count, f"{count} stored")
    return [record for queue in range(4) for record in wire.records(topic, queue)]


@once
def test_lines_arrive_as_people_expect_with_their_keys_and_properties(cli, wire, topic):
    text = b"\xef\xbb\xbfk1\tone\r\n\r\n\nk2\t two \n\tthr\tee\nk4\tlast"
    result = cli.json(
        "send", topic, "-K", r"\t", "-k", "all", "-t", "paid", "-p", "a=b=c", stdin=text
    )
    assert (result["sent"], result["skipped"], result["failures"]) == (4, 2, [])
    records = stored(wire, topic, 4)
    assert [each.body for each in records] == [b"one", b" two ", b"thr\tee", b"last"]
    assert [each.properties["KEYS"] for each in records] == ["k1 all", "k2 all", "all", "k4 all"]
    assert {(each.properties["TAGS"], each.properties["a"]) for each in records} == {
        ("paid", "b=c")
    }


@once
def test_any_bytes_survive_in_files_pipes_and_json(cli, wire, topic, tmp_path, seed):
    body = b"\xff\0\r\n" + random.Random(seed).randbytes(300_000) + b"\n"
    (tmp_path / "blob").write_bytes(body)
    cli("send", topic, "--whole", "--file", tmp_path / "blob", "--queue", 0)
    cli("send", topic, "--null", "--queue", 1, stdin=b"a\r\nb\0c\r")
    stored(wire, topic, 3)
    assert cli("tail", topic, "--exit", "--queue", 0, "--raw").bytes == body
    assert cli("tail", topic, "--exit", "--queue", 1, "--null").bytes == b"a\r\nb\0c\r\0"
    assert base64.b64decode(cli.json("tail", topic, "-e", "-q", 0)["body_base64"]) == body


@once
def test_an_id_of_the_users_own_is_refused_rather_than_replaced(offline):
    assert "--key" in offline("send", "orders", "x", "-p", "UNIQ_KEY=mine", status=Exit.USAGE).err


def test_no_escape_reaches_a_terminal(cli, wire, topic):
    evil = "\x1b]0;x\x07\x9b2J\u202e\x7f"
    sent = cli.json(
        "send", topic, f"a\tb{evil}", "-t", evil + "t", "-k", "key", "-p", f"n{evil}=v{evil}"
    )
    stored(wire, topic, 1)
    cli.env["NO_COLOR"] = "1"
    for arguments in (
        ["tail", topic, "-e", "-v"],
        ["tail", topic, "-e", "--json"],
        ["message", topic, sent["id"]],
    ):
        with cli.on_terminal(*arguments) as terminal:
            shown = terminal.finish().decode()
        assert not set(shown) & set("\x1b\x07\x9b\u202e\x7f")
        assert "\\u009b2J\\u202e" in shown
    assert cli.json("tail", topic, "-e")["body"] == f"a\tb{evil}"


def test_many_lines_arrive_once_and_a_key_keeps_their_order(cli, wire, topic):
    lines = numbered(0, 12_000)
    cli("send", topic, "--order-key", "k", stdin=lines)
    assert cli("tail", topic, "--from", "start", "--count", 12_000).bytes == lines
    spread = unique("made-by-sending")
    cli("send", spread, stdin=lines)
    wire.route(spread)
    rows = cli("tail", spread, "--from", "start", "--count", 12_000, "--json").rows()
    assert sorted(int(row["body"]) for row in rows) == list(range(12_000))
    assert len({row["queue"] for row in rows}) > 1


@once
def test_failed_lines_are_named_and_saved_and_the_rest_are_sent(cli, wire, topic, tmp_path):
    big = b"k:" + b"x" * (5 << 20)
    bad_key = b"a\x01b:body"
    text = b"\n".join([b"k:1", b"no separator", b"nor here", b"k:4", big, b"k:6", bad_key, b"k:8"])
    spool = tmp_path / "failed"
    result = cli("send", topic, "-K:", "--failed", spool, "--json", stdin=text, status=Exit.PARTIAL)
    (summary,) = result.rows()
    assert [(each["first"], each["last"]) for each in summary["failures"]] == [
        (2, 3),
        (5, 5),
        (7, 7),
    ]
    assert "standard input, lines 2-3: not sent: there is no key separator" in result.err
    assert spool.read_bytes().splitlines() == [b"no separator", b"nor here", big, bad_key]
    assert sorted(each.body for each in stored(wire, topic, 4)) == [b"1", b"4", b"6", b"8"]
    assert "File exists" in cli("send", topic, "x", "--failed", spool, status=Exit.FAILED).err


@once
def test_nothing_follows_a_failure_when_the_order_matters(cli, wire, topic):
    result = cli.json("send", topic, "-K:", "-q", 2, stdin=b"k:1\nbad\nk:3\n", status=Exit.PARTIAL)
    assert (result["sent"], result["failed"]) == (1, 2)
    assert [each.body for each in stored(wire, topic, 1)] == [b"1"]


@once
def test_a_missing_file_stops_a_send_before_it_starts(cli, wire, topic, tmp_path):
    (tmp_path / "here").write_text("a\n")
    result = cli(
        "send", topic, "-f", tmp_path / "here", "-f", tmp_path / "gone", status=Exit.FAILED
    )
    assert "gone" in result.err
    assert stored(wire, topic, 0) == []


@once
def test_a_delay_holds_messages_back(cli, wire, topic):
    before = now_ms()
    cli("send", topic, "--delay", "2s", stdin=b"a\nb\n")
    rows = cli("tail", topic, "--from", "start", "--count", 2, "--json").rows()
    assert sorted(row["body"] for row in rows) == ["a", "b"]
    assert min(row["stored_at_ms"] for row in rows) >= before + 900  # Apache rounds down.


@once
def test_tail_begins_where_it_is_told_and_filters(cli, wire, topic):
    wire.store(topic, b"0", {"TAGS": "a", "n": "0"})
    between = next_millisecond()
    for number, tag in enumerate("bca", 1):
        wire.store(topic, b"%d" % number, {"TAGS": tag, "n": str(number)})
    time = subprocess.check_output(["date", "-u", f"-d@{between / 1000}", "+%FT%T.%3NZ"], text=True)

    def tail(*options):
        return "".join(cli("tail", topic, "--exit", *options).lines)

    assert tail() == tail("--from", "-1h") == "0123"
    assert tail("--from", time.strip()) == "123"
    assert tail("--from", 2, "--queue", 0) == tail("--last", 2) == "23"
    assert tail("--from", "now") == ""
    assert tail("--tag", "a", "--tag", "c") == "023"
    assert tail("--sql", "n BETWEEN 1 AND 2") == "12"


@once
def test_a_group_carries_on_after_what_was_printed(cli, wire, topic, group):
    cli("send", topic, "--queue", 0, stdin=numbered(0, 10))
    assert cli("tail", topic, "-g", group, "--from", "start", "-c", 4).bytes == numbered(0, 4)
    assert wire.committed(topic, group) == 4
    with (
        open("/dev/full", "wb") as full,
        cli.start("tail", topic, "-g", group, stdout=full) as tail,
    ):
        assert "No space left" in finish(tail, Exit.FAILED).err
    assert cli("tail", topic, "-g", group, "-c", 6).bytes == numbered(4, 10)


def test_long_lines_among_short_ones_arrive_whole_and_are_committed(cli, wire, topic, group):
    sizes = [3, 20_000, 40_000, 70_000, 1, 300_000, 290_000, 200_000, 3_000_000, 600_000, 7] * 4
    lines = [(b"%d," % number * size)[:size] + b"\n" for number, size in enumerate(sizes)]
    cli("send", topic, "--queue", 0, stdin=b"".join(lines))
    assert cli("tail", topic, "--exit").bytes == b"".join(lines)
    assert cli("tail", topic, "--exit", "-c", 2).bytes == b"".join(lines[:2])
    first = cli("tail", topic, "-g", group, "--from", "start", "-c", 6)
    assert first.bytes == b"".join(lines[:6])
    assert wire.committed(topic, group) == 6


def test_both_stream_and_end_cleanly_on_a_signal_or_a_closed_pipe(cli, wire, topic):
    with ExitStack() as stack:
        send = stack.enter_context(cli.start("send", topic))
        tails = [stack.enter_context(cli.start("tail", topic, "--from", "start")) for _ in range(2)]
        send.stdin.write(b"first\nunfinish")
        send.stdin.flush()
        assert [each.stdout.readline() for each in tails] == [b"first\n"] * 2
        tails[0].send_signal(signal.SIGINT)
        assert finish(tails[0]).err == ""
        tails[1].stdout.close()
        assert tails[1].wait(90) == 0
        assert tails[1].stderr.read() == b""
        send.send_signal(signal.SIGINT)
        send.wait(90)
        assert "from line 2 on: not read" in finish(send, Exit.INTERRUPTED).err


@once
def test_tail_from_now_gets_only_what_is_new(cli, wire, topic):
    wire.store(topic, b"old")
    with cli.start("tail", topic, "--count", 1) as tail:
        eventually(lambda: wire.store(topic, b"new") and tail.poll() is not None, "a new message")
        assert finish(tail).lines == ["new"]


@pytest.mark.long_on("apache", "five-threads")
def test_streams_outlive_one_of_two_brokers(stage):
    topic = unique("topic")
    with stage.own_broker(name="stays") as stays, ExitStack() as stack:
        dies = stack.enter_context(stage.own_broker(name="dies", joins=[stays.nameserver]))
        cli = Cli(stays)
        eventually(lambda: len(cli.json("status")) == 2, "both brokers")
        cli("topic", "create", topic, "--queues", 1)
        eventually(lambda: len(cli.json("topic", "describe", topic)["brokers"]) == 2, "both routes")
        send = stack.enter_context(cli.start("send", topic, "--json"))
        tail = stack.enter_context(cli.start("tail", topic, "--from", "start"))
        seen = set()

        def pass_through(start, end):
            send.stdin.write(numbered(start, end))
            send.stdin.flush()
            while not seen.issuperset(range(start, end)):
                seen.add(int(tail.stdout.readline()))

        for start in range(0, 400, 100):
            pass_through(start, start + 100)
        with Wire(dies) as wire:
            assert wire.max_offset(topic) > 0
        # Frozen first, so that it dies with sends under way that it has never read.
        os.kill(dies.pids[-1], signal.SIGSTOP)
        send.stdin.write(numbered(400, 20_000))
        send.stdin.flush()
        dies.kill()
        while len(seen) < 20_000:
            seen.add(int(tail.stdout.readline()))
        pass_through(20_000, 20_100)
        (summary,) = finish(send).rows()
        assert (summary["sent"], summary["failed"]) == (20_100, 0)
        tail.send_signal(signal.SIGTERM)
        finish(tail)


@pytest.mark.own_core_plan
def test_when_the_only_broker_dies_each_line_is_stored_or_named(stage, tmp_path):
    with stage.own_broker() as broker, Wire(broker) as wire:
        wire.create_topic("t", 4)
        cli = Cli(broker)
        with cli.start("send", "t", "--failed", tmp_path / "failed", "--timeout", "2s") as send:
            send.stdin.write(numbered(0, 100))
            send.stdin.flush()
            stored(wire, "t", 100)
            broker.kill()
            result = finish(send, Exit.PARTIAL, numbered(100, 9000))
        assert "Sent 100 messages" in result.out
        assert "standard input, lines 101-" in result.err
        assert (tmp_path / "failed").read_bytes() == numbered(100, 9000)
        unheard = cli("send", "t", "x", "--timeout", "300ms", status=Exit.UNREACHABLE).err
        assert str(broker.nameserver) in unheard
        assert "not sent" in unheard


@pytest.mark.own_core_plan
def test_a_signal_ends_a_tail_whose_reader_has_stalled(cli, wire, topic, group):
    cli("send", topic, "x" * 100_000, "y" * 100_000, "--queue", 0)
    with cli.start("tail", topic, "-g", group, "--from", "start", "--count", 2) as tail:
        assert tail.stdout.read(1) == b"x"
        tail.send_signal(signal.SIGTERM)
        assert tail.wait(90) == Exit.INTERRUPTED
    assert not wire.committed(topic, group)


@pytest.mark.own_core_plan
def test_a_closed_standard_input_is_an_error(cli):
    command = ["sh", "-c", 'exec "$0" send t <&-', cli.path]
    result = subprocess.run(command, env=cli.env, capture_output=True, timeout=90, check=False)
    assert result.returncode == Exit.FAILED
    assert b"Bad file descriptor" in result.stderr
