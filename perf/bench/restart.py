"""Kills Ramjet just as a checkpoint is due, starts it again, and times the first acknowledged send
against a start of Apache RocketMQ with an empty store. It takes about three minutes."""

import argparse
import math
import statistics
import time
from collections.abc import Sequence

from bench import requests
from bench.check import VERDICT, Table, new_parser, open_ramjet, run_check
from bench.footprint import time_starts
from bench.load import run_perf
from bench.peers import APACHE, Setup, Stage, open_stage
from bench.rig import Rig
from bench.table import format_figure
from harness import HarnessError, RamjetBroker
from harness.remoting import Connection

TARGET = 1 / 3
TOPICS = 10
BODIES = (1024, 16)
"""Of the tail's messages. The smallest make the most entries to replay."""


def _position(broker: RamjetBroker) -> int:
    return int(broker.metrics().total("ramjet_log_durable_position"))


def _write(stage: Stage, broker: RamjetBroker, queues: int, body: int, log_bytes: int) -> None:
    """Grows the log by at least `log_bytes`, evenly over all queues."""
    start = position = _position(broker)
    message_bytes = body + 1024.0  # A first guess, on the high side.
    for topic in range(TOPICS):
        end = start + log_bytes * (topic + 1) // TOPICS
        while position < end:
            count = math.ceil((end - position) / message_bytes) + queues // TOPICS
            shape = [f"--topic=topic-{topic}", f"--queues={queues // TOPICS}", "--window=2048"]
            if run_perf(stage, ["send", *shape, f"--size={body}", f"--count={count}"])["errors"]:
                raise HarnessError("the broker refused sends")
            before, position = position, _position(broker)
            message_bytes = (position - before) / count


def _checkpoint_bytes(broker: RamjetBroker) -> int:
    with Connection(broker.remoting) as connection:
        return requests.size_setting(connection, "store.checkpoint_size")


def _time_first_send(broker: RamjetBroker) -> float:
    broker.kill()
    started = time.monotonic()
    broker.start()
    with Connection(broker.remoting) as connection:
        requests.must(connection, requests.send("topic-0", b"first"))
    return time.monotonic() - started


def _time_tail(stage: Stage, broker: RamjetBroker, queues: int, body: int, tail: int) -> float:
    """A clean stop writes a checkpoint. No other follows, so each start replays the whole tail."""
    usual = broker.settings
    broker.settings = usual | {"store.checkpoint_size": "1TiB"}
    broker.restart()
    _write(stage, broker, queues, body, tail)
    times = [_time_first_send(broker) for _ in range(stage.rig.effort.runs)]
    broker.settings = usual
    broker.restart()
    return statistics.median(times)


def _measure(rig: Rig, table: Table, queues: int, sizes_gb: Sequence[int], apache: float) -> bool:
    verdicts = []
    with open_ramjet(rig, {}) as (stage, broker):
        # The log grows on while a checkpoint is written.
        tail = rig.count(_checkpoint_bytes(broker) * 9 // 8)
        for size_gb in sorted(sizes_gb):
            _write(
                stage, broker, queues, 1024, rig.count(size_gb * 10**9) - tail - _position(broker)
            )
            for body in BODIES:
                seconds = _time_tail(stage, broker, queues, body, tail)
                sizes = (format_figure("bytes", size) for size in (_position(broker), tail))
                cells = f"{queues:,}", *sizes, f"{body:,} B", format_figure("seconds", seconds)
                verdicts.append(table.judge(*cells, ratio=seconds / apache, bound=TARGET))
    return all(verdicts)


def _restart(rig: Rig, options: argparse.Namespace) -> bool:
    apache = options.apache_seconds or math.inf
    if not options.apache_seconds and not options.smoke:
        with open_stage(rig, Setup(APACHE, "empty")) as stage:
            apache = statistics.median(time_starts(stage))
        print(f"{APACHE.title} starts in {format_figure('seconds', apache)}.\n")
    table = Table(["Queues", "Stored", "Tail", "Its bodies", "First send", *VERDICT])
    counts, sizes_gb = ([10], [1]) if options.smoke else ([10, 10000], [1, 20])
    counts, sizes_gb = options.queues or counts, options.gigabytes or sizes_gb
    verdicts = [_measure(rig, table, max(count, TOPICS), sizes_gb, apache) for count in counts]
    return all(verdicts)


def main() -> int:
    parser = new_parser("restart", __doc__)
    parser.add_argument("--queues", type=int, nargs="+", metavar="N", help="default: 10 10000")
    parser.add_argument("--gigabytes", type=int, nargs="+", metavar="N", help="default: 1 20")
    parser.add_argument(
        "--apache-seconds", type=float, metavar="S", help="its start, if measured before"
    )
    return run_check(parser, _restart, disk_gb=26)
