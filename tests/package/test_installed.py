"""What someone who has only installed Ramjet can do, and what the package does to a system."""

import re
import shlex
import signal
from contextlib import contextmanager

from harness.broker import START_TIMEOUT_SECONDS, STOP_TIMEOUT_SECONDS
from harness.process import Process

SMALL_STORE = "--set store.segment_size=32MiB --set store.min_free=0"


@contextmanager
def running(system, user, script):
    process = Process(system.command(script, user), system.srv / user)
    try:
        process.wait_for_output(r"(?m)^ready", START_TIMEOUT_SECONDS)
        yield process
        assert process.terminate(STOP_TIMEOUT_SECONDS) == 0
    finally:
        process.kill()


def unit_of(system):
    """The values of each setting."""
    unit = {}
    for line in system.run(f"cat {system.prefix}/lib/systemd/system/ramjet.service").splitlines():
        if setting := re.fullmatch(r"(\w+)=(.*)", line):
            unit.setdefault(setting[1], []).append(setting[2])
    return unit


def system_calls(system, names):
    calls = set()
    for name in names:
        if name.startswith("@"):
            listing = system.run(f"systemd-analyze syscall-filter {name}")
            calls |= system_calls(system, re.findall(r"(?m)^ +([@\w-]+)$", listing))
        else:
            calls.add(name)
    return calls


def test_an_unprivileged_user_runs_the_broker_the_command_and_the_examples(system):
    def run(script):
        return system.run(f"mkdir -p home; cd home; {script}", "nobody")

    examples = f"{system.prefix}/share/doc/ramjet/examples"
    run(f"cc -o send {examples}/produce.c $(pkg-config --cflags --libs ramjet)")
    run(f"cc -shared -fPIC -o guard.so {examples}/guard.c")
    broker = f"cd home; exec ramjetd {SMALL_STORE} --set 'hooks.load=guard.so secret- keeper'"
    with running(system, "nobody", broker):
        run("printf 'one\\ntwo\\n' | ramjet send greetings --order-key a")
        assert run("ramjet tail greetings --from start --count 2") == "one\ntwo\n"
        run("./send 127.0.0.1:9876 from-c three")
        assert run("ramjet tail from-c --from start --count 1") == "three\n"
        assert "reserved" in run("! ramjet send secret-plans four 2>&1")
    assert run("ramjet-perf --help")


def test_the_service_needs_nothing_that_its_unit_denies(system):
    unit = unit_of(system)
    (user,), (start,), (home,) = unit["User"], unit["ExecStart"], unit["WorkingDirectory"]
    system.run(f"install -d -o {user} state {home}; mount --bind state {home}")
    traced = f"cd {home}; exec strace -DD -f -qq -o /srv/state/trace {start} {SMALL_STORE}"
    with running(system, user, f"{traced} -n localhost:9876") as broker:
        system.run("ramjet send greetings hello; ramjet tail greetings --from start --count 1")
        system.run(unit["ExecReload"][0], user)
        broker.send_signal(signal.SIGHUP)
    trace = (system.srv / "state/trace").read_text()

    allowed = set()
    for line in unit["SystemCallFilter"]:
        calls = system_calls(system, line.lstrip("~").split())
        allowed = allowed - calls if line.startswith("~") else allowed | calls
    made = set(re.findall(r"(?m)^\d+ +(\w+)\(", trace))
    assert "io_uring_enter" in made
    # A driver of DPDK tries iopl, which fails with EPERM with or without the filter.
    assert made - {"iopl"} - allowed == set()
    families = set(re.findall(r" socket\((\w+)", trace))
    assert families <= set(unit["RestrictAddressFamilies"][0].split())
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)


def test_systemd_accepts_the_unit_and_rates_it_well(system):
    unit = f"{system.prefix}/lib/systemd/system/ramjet.service"
    assert "ramjet" not in system.run(f"systemd-analyze verify {unit} 2>&1")
    system.run(f"systemd-analyze security --offline=true --threshold=20 {unit}")

    drop_ins = "/etc/systemd/system/ramjet.service.d"
    loosened = f"{system.prefix}/share/doc/ramjet/examples/dpdk.conf"
    system.run(f"mkdir {drop_ins}; sed 's/^#\\(\\w\\)/\\1/' {loosened} >{drop_ins}/dpdk.conf")
    assert "ramjet" not in system.run(f"systemd-analyze verify {unit} 2>&1; rm -r {drop_ins}")


def test_the_manual_pages_are_clean_and_complete(system):
    def page(name):
        text = system.run(f"MANWIDTH=200 LC_ALL=C man --warnings {name} 2>warnings")
        assert (system.srv / "warnings").read_text() == ""
        return text

    assert "tail" in page("1 ramjet")
    daemon = page("8 ramjetd")
    for option in set(re.findall(r"--[a-z]+", system.run("ramjetd --help"))):
        assert option in daemon
    assert re.search(r"retention = 72h\n(.+\n)*.*fileReservedTime", page("5 ramjet.conf"))


def test_the_sample_shows_the_defaults(system):
    config = shlex.split(unit_of(system)["ExecStart"][0])[-1]
    system.run(f"cp {config} a.conf")
    commented = system.run("ramjetd -c a.conf --check", "nobody")
    system.run("sed -i '/^#.listener/,$d; s/^#\\(\\w\\)/\\1/' a.conf; grep -x 'dir = data' a.conf")
    assert system.run("ramjetd -c a.conf --check", "nobody") == commented


def test_an_upgrade_keeps_the_configuration_and_a_purge_the_messages(bare_system, package):
    run = bare_system.run
    enabled = "/etc/systemd/system/multi-user.target.wants/ramjet.service"
    depends = run(f"dpkg-deb --field {package} Depends")
    assert "liburing" in depends
    assert "-dev" not in depends

    run(f"dpkg --install {package}; test -L {enabled}")
    assert int(run("id -u ramjet")) < 1000
    run(f"echo '# Ours' >>/etc/ramjet/ramjet.conf; rm {enabled}; dpkg --install {package}")
    run(f"grep Ours /etc/ramjet/ramjet.conf; test ! -L {enabled}")
    run("mkdir -p /var/lib/ramjet/data; dpkg --purge ramjet")
    run("test -d /var/lib/ramjet/data; test ! -e /etc/ramjet; test ! -e /usr/bin/ramjetd")
