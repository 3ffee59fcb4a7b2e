"""Kills, silences and replaces the leader of a replica group, and times the gap in sends: first at
the brokers, and then as each real client sees it. It takes about three minutes, and needs root to
silence a machine."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import requests
from bench.check import Table, new_parser, run_check
from bench.paths import leave_host_network
from bench.rig import BUILD, Rig, say
from bench.table import format_figure
from harness import steady
from harness.etcd import etcd_program
from harness.group import Member, ReplicaGroup
from harness.remoting import Connection
from harness.steady import Event, Prober, SteadyClient
from harness.switch import Switch
from harness.toolchains import go_program, python_with

TARGET_SECONDS = 3
LONGEST_GAP_SECONDS = 65
FEED = "feed"
"""The prober's topic, which every client reads."""
KILL, HAND_OVER, SILENCE = "kill -9", "Hand-over", "Silence"
_SOURCES = Path(__file__).resolve().parents[1] / "steady"

_CHANCE = (
    "Each figure is from one fault. RocketMQ's Java and Go clients ask for routes every 30 s by "
    "default, so theirs may be anything up to that, or twice that if one request fails."
)

LIBRDKAFKA_PROMPT = {
    "socket.timeout.ms": "2000",
    "request.timeout.ms": "2000",
    "socket.connection.setup.timeout.ms": "1000",
    "topic.metadata.refresh.interval.ms": "1000",
    "reconnect.backoff.max.ms": "250",
    "heartbeat.interval.ms": "500",
    "session.timeout.ms": "6000",
}


class Kind(NamedTuple):
    title: str
    program: Sequence[str]
    servers: Callable[[ReplicaGroup], str]
    prompt: Mapping[str, str]
    """The settings that shorten its gap, if it has any."""


def _kinds() -> list[Kind]:
    def nameservers(group: ReplicaGroup) -> str:
        return group.nameservers

    def kafka(group: ReplicaGroup) -> str:
        return group.bootstrap_servers

    def stomp(group: ReplicaGroup) -> str:
        return ",".join(str(member.stomp) for member in group.members)

    script = str(_SOURCES / "clients.py")
    return [
        Kind("RocketMQ, Java", steady.java_rocketmq(), nameservers, steady.ROCKETMQ_PROMPT),
        Kind("RocketMQ, Go", [str(go_program("steady-go", _SOURCES / "go"))], nameservers, {}),
        Kind("libramjet", [str(BUILD / "perf" / "steady-client")], nameservers, {}),
        Kind("Kafka, Java", steady.java_kafka(), kafka, steady.KAFKA_PROMPT),
        Kind("Kafka, kcat", [sys.executable, script, "kcat"], kafka, LIBRDKAFKA_PROMPT),
        Kind("stomp.py", [python_with("stomp-py"), script, "stomp"], stomp, {"heartbeats": "1000"}),
    ]


class Gap(NamedTuple):
    last: Event
    """The old leader's last acknowledgement."""
    first: Event
    """The new leader's first."""


@dataclass
class Bench:
    group: ReplicaGroup
    switch: Switch | None
    prober: Prober

    def strike(self, fault: str) -> Gap:
        """Returns once another member has accepted a send."""
        old = self.group.settle()
        settled = time.monotonic()
        self.group.wait_for(lambda: self._sent_since(settled, [old]), "the leader to accept")
        if fault == HAND_OVER:
            self.group.hand_over()
        else:
            if fault == SILENCE and self.switch:
                self.switch.cut([old.host], self.switch.hosts)
            old.kill()
        others = [member for member in self.group.members if member is not old]
        first = self.group.wait_for(lambda: self._sent_since(settled, others), "another to accept")
        return Gap(self.prober.sent_to[old][-1], first)

    def mend(self) -> None:
        if self.switch:
            self.switch.heal()
        self.group.start()
        self.prober.redial()

    def _sent_since(self, start: float, members: Sequence[Member]) -> Event | None:
        events = (event for member in members for event in self.prober.sent_to[member])
        return next((event for event in events if event.seconds > start), None)


def _time_brokers(bench: Bench, faults: Sequence[str], runs: int) -> bool:
    table = Table(["Until a member accepts sends again", "Median", "Longest", "Target", "Result"])
    verdicts = []
    for fault in faults:
        gaps = []
        for _ in range(runs):
            last, first = bench.strike(fault)
            gaps.append(first.seconds - last.seconds)
            bench.mend()
        verdicts.append(max(gaps) <= TARGET_SECONDS)
        figures = (format_figure("seconds", each) for each in (statistics.median(gaps), max(gaps)))
        table.add(fault, *figures, f"≤ {TARGET_SECONDS} s", "met" if verdicts[-1] else "missed")
    return all(verdicts)


def _resumed(client: SteadyClient, gap: Gap) -> list[float | None]:
    """When it next had a send acknowledged, and when it got a message from after the gap."""
    sent = (each for each in client.events("sent") if each.seconds > gap.first.seconds)
    got = (each for each in client.events("got") if each.number >= gap.first.number)
    return [next((each.seconds - gap.last.seconds for each in side), None) for side in (sent, got)]


def _watch(clients: Sequence[SteadyClient], gap: Gap, limit: float) -> list[list[float | None]]:
    while True:
        times = [_resumed(client, gap) for client in clients]
        if all(None not in each for each in times) or time.monotonic() > gap.last.seconds + limit:
            return times
        time.sleep(0.5)


def _time_clients(rig: Rig, bench: Bench, kinds: Sequence[Kind], faults: Sequence[str]) -> None:
    limit = LONGEST_GAP_SECONDS if rig.effort.warms else 2
    clients: dict[str, SteadyClient] = {}
    with ExitStack() as stack:
        for kind in kinds:
            variants: dict[str, Mapping[str, str]] = {}
            if rig.effort.warms or not kind.prompt:
                variants[kind.title] = {}
            if kind.prompt:
                variants[f"{kind.title}, tuned"] = kind.prompt
            for title, settings in variants.items():
                client = SteadyClient(
                    ["taskset", "-c", str(rig.load_cpu), *kind.program],
                    rig.directory / f"client-{len(clients)}",
                    kind.servers(bench.group),
                    send_topic="sends",
                    read_topic=FEED,
                    pause_ms=50,
                    settings=settings,
                )
                clients[title] = stack.enter_context(client)
        for title, client in clients.items():
            bench.group.wait_for(partial(_is_under_way, client), f"{title} to start")

        columns = []
        for fault in faults:
            columns.append(_watch(list(clients.values()), bench.strike(fault), limit))
            bench.mend()

    heading = [f"{fault}: {side}" for fault in faults for side in ("sends", "reads")]
    table = Table(["Client", *heading], max(map(len, clients)))
    for title, *row in zip(clients, *columns, strict=True):
        gaps = (gap for pair in row for gap in pair)
        table.add(title, *(format_figure("seconds", gap) or f"> {limit} s" for gap in gaps))
    print(f"\n- {_CHANCE}")
    for kind in kinds:
        if kind.prompt:
            settings_text = ", ".join(f"`{name}={value}`" for name, value in kind.prompt.items())
            print(f"- {kind.title}, tuned: {settings_text}.")


def _is_under_way(client: SteadyClient) -> bool:
    return bool(client.events("sent") and client.events("got"))


def _failover(rig: Rig, options: argparse.Namespace) -> bool:
    kinds = _kinds()  # They are fetched while there is a network.
    etcd_program()
    with ExitStack() as stack:
        switch = stack.enter_context(Switch(rig.directory)) if leave_host_network() else None
        if not switch:
            say("without root, no machine can be silenced")
        faults = [KILL, HAND_OVER, *([SILENCE] if switch else [])]
        cpus = [str(rig.broker_cpu)] * 3
        group = ReplicaGroup(rig.directory, rig.ramjet_settings, switch=switch, cpus=cpus)
        stack.enter_context(closing(group)).start()
        with Connection(group.leader().remoting) as connection:
            for topic in (FEED, "sends"):
                requests.must(connection, requests.create_topic(topic, 1))
        bench = Bench(group, switch, stack.enter_context(Prober(group.members, FEED, 10)))
        met = _time_brokers(bench, faults, rig.effort.runs)
        print()
        _time_clients(rig, bench, kinds, faults[:1] if options.smoke else faults)
    return met


def main() -> int:
    return run_check(new_parser("failover", __doc__), _failover, disk_gb=4)
