"""Runs etcd and a replica group of three brokers on loopback, until Ctrl-C removes all of it."""

import argparse
import os
import select
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.group import Member, ReplicaGroup
from harness.network import Address, PortBlock
from harness.ramjet import add_set_option, ramjetd_path

_USUAL_PORTS = {0: 9876, 1: 10909, 3: 10911, 4: 5557, 5: 9092, 7: 61613, 8: 15674, 9: 10912}
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LOOK_SECONDS = 0.25


class _UsualPorts(PortBlock):
    def __getitem__(self, index: int) -> int:
        return _USUAL_PORTS[index]


def _say(text: str) -> None:
    print(text, flush=True)


def _is_free(address: Address) -> bool:
    with suppress(OSError), socket.create_server(address):
        return True
    return False


def _take_usual_ports(group: ReplicaGroup) -> None:
    """Each member gets an address of its own, unless something else has one of those ports."""
    hosts = [f"127.0.0.{number + 1}" for number in range(len(group.members))]
    if all(_is_free(Address(host, port)) for host in hosts for port in _USUAL_PORTS.values()):
        for member, host in zip(group.members, hosts, strict=True):
            member.move_to(host, _UsualPorts())


def _introduce(group: ReplicaGroup) -> None:
    rows = [["Member", "Process", "Name server", "Kafka", "STOMP", "Console"]]
    for each in group.members:
        addresses = (each.nameserver, each.kafka, each.stomp, f"http://{each.http}")
        rows.append([each.member_name, *map(str, (each.process.pid, *addresses))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        _say("  ".join(map(str.ljust, row, widths)).rstrip())
    leader, ramjet = group.leader(), ramjetd_path().with_name("ramjet")
    _say(f"""
etcd is at {group.etcd.endpoints}. Stores and logs are in {group.directory}.
In another terminal, try:

    export RAMJET_NAMESERVER='{group.nameservers}'
    {ramjet} cluster
    echo hello | {ramjet} send orders
    kill -9 {leader.process.pid}    # the leader
    {ramjet} cluster
    echo again | {ramjet} send orders
    {ramjet} tail orders --from start --count 2

Enter, or `kill -USR1 {os.getpid()}`, brings back the members that are down. Ctrl-C removes all.
ready""")


class _Trial:
    def __init__(self, group: ReplicaGroup) -> None:
        self._group = group
        self._reviving = False
        self._inputs = [sys.stdin] if sys.stdin else []
        self._standing = ""
        signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "_reviving", True))
        # In a shell's background, a read of the terminal then fails rather than stop the trial.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)

    def step(self) -> None:
        self._wait_for_enter()
        for member in self._group.running:
            if not member.process.running:
                member.abandon()
                _say(f"{member} is down; its log is {member.process.stderr_path}")
        if self._reviving:
            self._reviving = False
            for member in self._group.members:
                self._revive(member)
        if (standing := self._describe()) != self._standing:
            self._standing = standing
            _say(standing)

    def _wait_for_enter(self) -> None:
        if select.select(self._inputs, [], [], _LOOK_SECONDS)[0]:
            try:
                typed = os.read(self._inputs[0].fileno(), 4096)
            except OSError:
                time.sleep(_LOOK_SECONDS)
                return
            self._reviving |= bool(typed)
            self._inputs = self._inputs if typed else []

    def _revive(self, member: Member) -> None:
        if not member.running:
            member.start()
            _say(f"{member} is starting, as process {member.process.pid}")

    def _describe(self) -> str:
        try:
            charter = self._group.charter()
        except HarnessError:
            return "etcd does not answer"
        in_sync = ", ".join(sorted(charter.in_sync))
        return f"epoch {charter.epoch}: {charter.leader or 'nobody'} leads; in sync: {in_sync}"


def _end(*_: object) -> None:
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(0)


def _run(directory: Path, options: argparse.Namespace) -> None:
    group = ReplicaGroup(directory, dict(options.set))
    try:
        if not options.free_ports:
            _take_usual_ports(group)
        group.start()
        trial = _Trial(group)
        _introduce(group)
        while True:
            trial.step()
    finally:
        for member in group.members:
            member.abandon()
        group.etcd.close()


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/cluster", description=__doc__)
    parser.add_argument(
        "--free-ports",
        action="store_true",
        help="take any free ports, rather than the usual ones on 127.0.0.1, .2 and .3",
    )
    add_set_option(parser)
    options = parser.parse_args()
    for ending in _ENDINGS:
        signal.signal(ending, _end)
    try:
        # /tmp may be in memory.
        parent = os.environ.get("TMPDIR", "/var/tmp")
        with tempfile.TemporaryDirectory(prefix="ramjet-cluster-", dir=parent) as directory:
            _run(Path(directory), options)
    except (HarnessError, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
