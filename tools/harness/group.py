"""Runs a replica group: several ramjetd with one broker name, and their etcd.

with ReplicaGroup(directory) as group:
    group.leader().kill()
    print(group.leader().remoting)
"""

import json
import secrets
import shutil
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from harness.broker import START_TIMEOUT_SECONDS
from harness.errors import HarnessError
from harness.etcd import Etcd
from harness.lifetime import Startable
from harness.namespace import run_in
from harness.network import LOOPBACK, Address, PortBlock
from harness.ramjet import RamjetBroker, ramjetd_path
from harness.remoting import Command, Connection
from harness.switch import Machine, Switch

_Result = TypeVar("_Result")
_LOG_LINES = 25
_GET_REPLICAS = 30020


class Member(RamjetBroker):
    """`start` does not wait, since a member is not ready while it lacks the others."""

    @property
    def member_name(self) -> str:
        return self.settings["cluster.member"]

    @property
    def link(self) -> Address:
        return Address(self.host, self._ports[9])

    @property
    def running(self) -> bool:
        """Whether it was started, and not ended by us."""
        return bool(self._processes)

    def wait_until_ready(self) -> None:
        self.process.wait_for_output(r"\bready\b", START_TIMEOUT_SECONDS)

    def status(self) -> dict[str, Any]:
        """Its own view of the group, as in `ramjet cluster --json`. Empty if it gives none."""
        with suppress(OSError), Connection(self.nameserver, account=self.admin) as connection:
            if (reply := connection.call(Command(_GET_REPLICAS))).code == 0:
                return dict(reply.json())
        return {}

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def abandon(self) -> None:
        """Kills it if it still runs, and does not ask how it ended."""
        self._discard_processes()

    def move_to(self, host: str, ports: PortBlock) -> None:
        """For one that is not running."""
        self._ports.release()
        self._place(host, ports)
        self.settings["cluster.port"] = str(self.link.port)

    def wipe(self) -> None:
        """Removes the store of a member that is not running."""
        shutil.rmtree(self.store_directory, ignore_errors=True)

    def _launch(self) -> None:
        self.process = self._spawn("ramjetd", self.command())

    def __repr__(self) -> str:
        return self.member_name


class Charter(NamedTuple):
    """What etcd holds. Members go by their names."""

    epoch: int
    leader: str | None
    """None while it has no lease."""
    seats: frozenset[str]
    in_sync: frozenset[str]


class ReplicaGroup(Startable):
    """`with` starts it, and at the end stops it. Members are named `a`, `b` and so on.

    settings: for every member. Each member's own may be changed before it starts.
    etcd:     a running one to share. Otherwise the group has its own.
    switch:   gives each member, and the group's own etcd, a machine on it. Otherwise all are on
              loopback.
    cpus:     for each member, as for a `Broker`, as are the other `options`.
    """

    def __init__(
        self,
        directory: Path,
        settings: Mapping[str, str] | None = None,
        *,
        size: int = 3,
        name: str = "broker-a",
        etcd: Etcd | None = None,
        switch: Switch | None = None,
        cpus: Sequence[str | None] = (),
        **options: Any,
    ) -> None:
        self.directory = directory.resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        self.name = name
        self.members: list[Member] = []
        self._switch = switch
        self._options = options
        self._owns_etcd = etcd is None
        self.etcd = etcd or Etcd(self.directory / "etcd", **self._new_machine()._asdict())
        self._settings = {"cluster.etcd": self.etcd.endpoints, **(settings or {})}
        if switch:
            secret = self.directory / "secret"
            secret.touch(0o600)
            secret.write_text(secrets.token_hex(32))
            self._settings.setdefault("cluster.secret_file", str(secret))
        for number in range(size):
            self.add_member(cpus[number] if cpus else None)

    def add_member(self, cpus: str | None = None) -> Member:
        """It is not yet started."""
        label = chr(ord("a") + len(self.members))
        options = {"name": self.name, "cpus": cpus, **self._new_machine()._asdict()}
        member = Member(self.directory / label, self._settings, **options, **self._options)
        member.settings |= {"cluster.member": label, "cluster.port": str(member.link.port)}
        self.members.append(member)
        return member

    @property
    def nameservers(self) -> str:
        return ";".join(str(member.nameserver) for member in self.members)

    @property
    def bootstrap_servers(self) -> str:
        return ",".join(str(member.kafka) for member in self.members)

    @property
    def running(self) -> list[Member]:
        return [member for member in self.members if member.running]

    def start(self) -> None:
        """Starts every member that is not running, and returns once all are in sync."""
        if self._owns_etcd:
            self.etcd.start()
        for member in self.members:
            if not member.running:
                member.start()
        self.settle()

    def stop(self) -> None:
        """Stops the leader last, which spares a hand-over. Raises unless all end cleanly."""
        try:
            leader = self.charter().leader
        except HarnessError:
            leader = None
        with ExitStack() as stack:
            for member in sorted(self.running, key=lambda each: each.member_name != leader):
                stack.callback(member.stop)
                member.resume()

    def close(self) -> None:
        with ExitStack() as stack:
            if self._owns_etcd:
                stack.callback(self.etcd.close)
            for member in self.members:
                stack.callback(member.close)
            self.stop()

    @property
    def key_prefix(self) -> str:
        """Of the group's keys in etcd."""
        return f"/ramjet/{RamjetBroker.cluster}/{self.name}/"

    def charter(self) -> Charter:
        keys = self.etcd.read(self.key_prefix)
        stored = json.loads(keys.get(f"{self.key_prefix}charter", '{"epoch": 0, "seats": []}'))
        seats = [seat for seat in stored["seats"] if seat]
        leaders = [seat["name"] for seat in seats if seat["id"] == stored["leader"]]
        return Charter(
            int(stored["epoch"]),
            leaders[0] if leaders and f"{self.key_prefix}leader" in keys else None,
            frozenset(seat["name"] for seat in seats),
            frozenset(seat["name"] for seat in seats if seat["in_sync"]),
        )

    def leader(self, *, other_than: Member | None = None, accepting: bool = True) -> Member:
        """Waits until the member that etcd names knows that it leads, and accepts sends."""

        def serving() -> Member | None:
            charter = self.charter()
            for member in self.running:
                if member.member_name == charter.leader and member is not other_than:
                    status = member.status()
                    agrees = (status.get("epoch"), status.get("leader")) == charter[:2]
                    return member if agrees and (status["accepts"] or not accepting) else None
            return None

        return self.wait_for(serving, "a leader")

    def followers(self) -> list[Member]:
        leader = self.leader(accepting=False)
        return [member for member in self.running if member is not leader]

    def settle(self) -> Member:
        """Waits until each running member sees all of them in sync, under the leader it returns."""

        def sees_all(member: Member, leader: Member) -> bool:
            status = member.status()
            good = {m["name"] for m in status.get("members", ()) if m["in_sync"]}
            absent = {m["name"] for m in status.get("members", ()) if m["role"] == "absent"}
            return status.get("leader") == leader.member_name and names <= good - absent

        def settled() -> Member | None:
            leader = self.leader()
            return leader if all(sees_all(each, leader) for each in self.running) else None

        names = {member.member_name for member in self.running}
        return self.wait_for(settled, f"{sorted(names)} to be in sync")

    def hand_over(self, to: Member | None = None) -> None:
        """Asks through the `ramjet` command, which returns once the new leader accepts sends."""
        command = [str(ramjetd_path().with_name("ramjet")), "cluster", "hand-over"]
        command += [to.member_name] if to else []
        run_in(None, *command, "--broker", self.name, "-n", str(self.leader().nameserver))

    def wait_for(self, probe: Callable[[], _Result | None], what: str) -> _Result:
        """Returns the first true result. Raises, with the logs, if a member ends by itself."""
        started = time.monotonic()
        while not (result := probe()):
            for member in self.running:
                if not member.process.running:
                    raise member.process.failure(f"exited, during the wait for {what}")
            waited = time.monotonic() - started
            if waited > START_TIMEOUT_SECONDS:
                raise HarnessError(f"gave up waiting for {what}\n{self.last_words()}")
            time.sleep(min(0.25, 0.02 + waited / 20))
        return result

    def last_words(self) -> str:
        """The end of each running member's log."""
        lines = []
        for member in self.running:
            process = member.process
            lines += [f"--- {process.stderr_path}", *process.stderr().splitlines()[-_LOG_LINES:]]
        return "\n".join(lines)

    def _new_machine(self) -> Machine:
        return self._switch.new_machine() if self._switch else Machine(LOOPBACK, [])
