"""Runs Ramjet for 20 minutes under steady sends, pulls and timers, with 10,000 consumers that come
and go and retention recycling segments. It then compares the late windows with the early ones."""

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bench import machine, requests
from bench.check import VERDICT, Table, new_parser, open_ramjet, run_check
from bench.load import run_perf
from bench.peers import Stage
from bench.results import Figures
from bench.rig import Rig
from bench.table import format_figure
from harness import Address, HarnessError, RamjetBroker
from harness.remoting import Connection

WINDOWS = 40
BOUNDS = {"memory_bytes": 1.05, "descriptors": 1.01, "p99_us": 1.5}
QUIET_TOPIC, QUIET_QUEUES = "quiet", 64
GROUP_SIZE = 10
VISITS_PER_SECOND = 350
"""Each of 10,000 consumers is heard from every half minute, as a Java client is."""
REPLACED_ONE_IN = 11
TICK_SECONDS = 0.05
_NOTHING_TO_PULL = 19


class Crowd:
    """Consumers of a topic that gets no messages. Each has a connection and a long poll."""

    def __init__(self, broker: Address, size: int) -> None:
        self._broker = broker
        self._serials = itertools.count()
        self._visits = 0
        self._consumers = [self._join(place) for place in range(size)]

    def close(self) -> None:
        for connection, _ in self._consumers:
            connection.close()

    def _join(self, place: int) -> tuple[Connection, str]:
        consumer = Connection(self._broker), f"client-{next(self._serials):08}"
        self._work(place, *consumer)
        return consumer

    @staticmethod
    def _work(place: int, connection: Connection, client: str) -> None:
        group, queue = f"group-{place // GROUP_SIZE}", place % QUIET_QUEUES
        requests.must(connection, requests.heartbeat(client, group, QUIET_TOPIC))
        connection.send(
            requests.commit(QUIET_TOPIC, group, queue).oneway(),
            requests.pull(QUIET_TOPIC, group, queue, park_ms=20000),
        )
        for reply in connection.replies.values():
            if reply.code != _NOTHING_TO_PULL:
                raise HarnessError(f"a long poll got code {reply.code}: {reply.remark}")
        connection.replies.clear()
        connection.requests.clear()

    def visit_next(self) -> None:
        place = self._visits % len(self._consumers)
        self._visits += 1
        if self._visits % REPLACED_ONE_IN == 0:
            self._consumers[place][0].close()
            self._consumers[place] = self._join(place)
        else:
            self._work(place, *self._consumers[place])


def _run_window(stage: Stage, broker: RamjetBroker, crowd: Crowd, seconds: float) -> Figures:
    common = ["e2e", f"--duration={seconds:.3f}"]
    with ThreadPoolExecutor() as pool:
        loads = [
            pool.submit(run_perf, stage, [*common, *arguments])
            for arguments in (
                ("--topic=steady", "--rate=4000", "--connections=4"),
                ("--topic=timed", "--rate=200", "--delay=100ms"),
            )
        ]
        started, visits = time.monotonic(), 0
        while not all(load.done() for load in loads):
            while visits < (time.monotonic() - started) * VISITS_PER_SECOND:
                crowd.visit_next()
                visits += 1
            time.sleep(TICK_SECONDS)
    steady, timed = (load.result() for load in loads)
    if steady["errors"] or timed["errors"] or not steady["messages"] or not timed["messages"]:
        raise HarnessError(f"messages were refused or lost: {steady}, and of timers {timed}")
    metrics, pid = broker.metrics(), broker.pids[-1]
    return {
        "memory_bytes": machine.resident_bytes(pid),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "p99_us": steady["p99_us"],
        "written_bytes": metrics.total("ramjet_log_durable_position"),
        "stored_bytes": metrics.total("ramjet_store_bytes"),
    }


def early_and_late(values: Sequence[float]) -> tuple[float, float]:
    """The medians of the second and last quarters. In the first, buffers are still filling."""
    quarter = max(len(values) // 4, 1)
    return statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])


def _show(metric: str, value: float) -> str:
    return format_figure(metric, value) if "_" in metric else f"{value:,.0f}"


def _judge(windows: Sequence[Figures]) -> bool:
    print()
    table = Table(["Figure", "Early", "Late", *VERDICT], first_width=18)
    verdicts = []
    for metric, bound in BOUNDS.items():
        early, late = early_and_late([window[metric] for window in windows])
        cells = metric.partition("_")[0], _show(metric, early), _show(metric, late)
        verdicts.append(table.judge(*cells, ratio=late / early, bound=bound))
    kept = windows[-1]["stored_bytes"] / windows[-1]["written_bytes"]
    return table.judge("stored, of written", "", "", ratio=kept, bound=0.5) and all(verdicts)


def _soak(rig: Rig, options: argparse.Namespace) -> bool:
    count, seconds = (2, 0.3) if options.smoke else (WINDOWS, options.minutes * 60 / WINDOWS)
    settings = {"store.segment_size": "32MiB", "store.retention": "15s", "cores.spin": "0"}
    with open_ramjet(rig, settings) as (stage, broker):
        os.sched_setaffinity(0, {rig.load_cpu})
        with Connection(broker.remoting) as connection:
            requests.must(connection, requests.create_topic(QUIET_TOPIC, QUIET_QUEUES))
        with closing(Crowd(broker.remoting, rig.count(options.connections) or 1)) as crowd:
            table = Table(["Minute", "Memory", "Descriptors", "p99", "Written", "Stored"])
            started, windows = time.monotonic(), []
            for _ in range(count):
                windows.append(_run_window(stage, broker, crowd, seconds))
                minute = f"{(time.monotonic() - started) / 60:.1f}"
                table.add(minute, *itertools.starmap(_show, windows[-1].items()))
    return _judge(windows)


def main() -> int:
    parser = new_parser("soak", __doc__)
    parser.add_argument("--minutes", type=float, default=20, help="default: %(default)s")
    parser.add_argument("--connections", type=int, default=10000, help="default: %(default)s")
    return run_check(parser, _soak, disk_gb=4)
