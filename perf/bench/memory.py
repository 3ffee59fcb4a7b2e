"""Presses on Ramjet's defaults in one way after another, each on a fresh broker, and compares its
peak resident memory with memory.budget. It takes about two minutes."""

import argparse
import re
import socket
import ssl
import struct
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bench import requests
from bench.check import VERDICT, Table, new_parser, open_ramjet, run_check
from bench.load import run_perf
from bench.peers import Stage
from bench.rig import Rig
from bench.table import format_figure
from harness import Address, HarnessError, RamjetBroker
from harness.remoting import Command, Connection

CROWD = 10000
TOPIC = "pressed"
PRESS_SECONDS = 3
SOCKET_BUFFER_BYTES = 16384
"""Keeps the kernel's share of a crowd small."""
_TLS = {"tls.mode": "optional", "net.max_connections": str(CROWD + 100)}


@dataclass
class Press:
    """One case's broker, and the connections that stay open until its end."""

    stage: Stage
    broker: RamjetBroker
    connection: Connection
    stack: ExitStack

    def count(self, full: int) -> int:
        return max(self.stage.rig.count(full), 1)

    def connect(self, address: Address) -> socket.socket:
        peer = self.stack.enter_context(socket.socket())
        for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            peer.setsockopt(socket.SOL_SOCKET, option, SOCKET_BUFFER_BYTES)
        peer.settimeout(30)
        peer.connect(address)
        return peer

    def crowd(self, address: Address, data: bytes, size: int = CROWD) -> None:
        """Each connection sends as much of `data` as the broker takes, and reads nothing."""
        unsent = {self.connect(address): memoryview(data) for _ in range(self.count(size))}
        for peer in unsent:
            peer.setblocking(False)
        end = time.monotonic() + self.stage.rig.seconds(PRESS_SECONDS)
        while time.monotonic() < end:
            for peer, rest in unsent.items():
                with suppress(BlockingIOError, ConnectionError):
                    unsent[peer] = rest[peer.send(rest) :] if rest else rest
            time.sleep(0.02)

    def until_refused(self, make: Callable[[int], Command], most: int) -> None:
        for start in range(0, self.count(most), 500):
            numbers = range(start, min(start + 500, self.count(most)))
            opaques = self.connection.send(*map(make, numbers))
            if sum(self.connection.reply(opaque).code != 0 for opaque in opaques):
                return

    def load(self, *arguments: str) -> None:
        if run_perf(self.stage, [*arguments, f"--topic={TOPIC}"])["errors"]:
            raise HarnessError(f"the broker refused requests of {arguments}")


def _replay(press: Press) -> None:
    count = press.count(10**10 // 4096)
    press.load("send", "--size=4KiB", "--queues=64", f"--count={count}", "--window=1024")
    press.load("pull", "--queues=64")


def _senders(press: Press) -> None:
    shape = f"--connections={press.count(2000)}", "--window=2", "--size=512KiB", "--timeout=60s"
    press.load("send", *shape, f"--count={press.count(8000)}")


def _half_frames(body_bytes: int) -> Callable[[Press], None]:
    frame = requests.send(TOPIC, bytes(body_bytes)).encode()
    return lambda press: press.crowd(press.broker.remoting, frame[:-1])


def _kafka_half_frames(press: Press) -> None:
    press.crowd(press.broker.kafka, struct.pack(">ihh", 1 << 20, 0, 9) + bytes(1 << 19))


def _stomp_half_frames(press: Press) -> None:
    start = b"CONNECT\naccept-version:1.2\n\n\0SEND\ndestination:/queue/a\n\n"
    press.crowd(press.broker.stomp, start + b"x" * (1 << 19))


def _slow_readers(press: Press) -> None:
    requests.must(press.connection, *[requests.send(TOPIC, bytes(30000))] * 32)
    press.crowd(press.broker.remoting, requests.pull(TOPIC, "slow").encode() * 20)


def _parked_pulls(press: Press) -> None:
    press.crowd(press.broker.remoting, requests.pull(TOPIC, "idle", 1, 60000).encode() * 30)


def _unread_lists(press: Press) -> None:
    press.until_refused(lambda n: requests.create_topic(f"{n:0100}", 1), 5000)
    press.crowd(press.broker.remoting, requests.list_topics().encode() * 2, size=1000)


def _tables(press: Press) -> None:
    requests.must(press.connection, requests.create_topic("wide", 1000))
    press.until_refused(lambda n: requests.commit("wide", f"g{n // 1000}", n % 1000), 10**6)
    press.until_refused(lambda n: requests.create_topic(f"{n:0100}", 1), 10**5)
    press.broker.metrics()


def _tls_handshakes(press: Press) -> None:
    hello = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname="broker")
    with suppress(ssl.SSLWantReadError):
        client.do_handshake()
    first_flight = hello.read()
    peers = [press.connect(press.broker.remoting) for _ in range(press.count(CROWD))]
    for peer in peers:
        peer.sendall(first_flight)
    for peer in peers:
        peer.recv(1)


@dataclass(frozen=True)
class Case:
    title: str
    press: Callable[[Press], None]
    settings: Mapping[str, str] = field(default_factory=dict)


CASES = {
    "replay": Case("10 GB written and read back", _replay),
    "senders": Case("2,000 senders of 512 KiB, flat out", _senders),
    "small-frames": Case("10,000 half-sent frames of 60 KB", _half_frames(60000)),
    "large-frames": Case("10,000 half-sent frames of 4 MB", _half_frames(4000000)),
    "kafka-frames": Case("10,000 half-sent Kafka frames", _kafka_half_frames),
    "stomp-frames": Case("10,000 half-sent STOMP frames", _stomp_half_frames),
    "slow-readers": Case("10,000 consumers that do not read", _slow_readers),
    "parked-pulls": Case("300,000 long polls", _parked_pulls),
    "unread-lists": Case("2,000 lists of topics, unread", _unread_lists),
    "tables": Case("Offsets and topics until refused", _tables),
    "tls": Case("10,000 unfinished TLS handshakes", _tls_handshakes, _TLS),
}


def _peak_bytes(broker: RamjetBroker) -> int:
    status = Path(f"/proc/{broker.pids[-1]}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _budget_bytes(broker: RamjetBroker) -> int:
    found = re.search(r"^\W*memory\W+(\d+)([MG])iB", broker.process.stdout(), re.MULTILINE)
    if found is None:
        raise HarnessError("the broker's summary gives no memory budget")
    return int(found[1]) << (20 if found[2] == "M" else 30)


@contextmanager
def _open_press(rig: Rig, case: Case) -> Iterator[Press]:
    with (
        open_ramjet(rig, case.settings) as (stage, broker),
        Connection(broker.remoting) as connection,
        ExitStack() as stack,
    ):
        requests.must(connection, requests.create_topic(TOPIC, 2), requests.send(TOPIC, b"a"))
        yield Press(stage, broker, connection, stack)


def _run(rig: Rig, case: Case, table: Table) -> bool:
    with _open_press(rig, case) as press:
        case.press(press)
        started = time.monotonic()
        requests.must(press.connection, requests.send(TOPIC, b"a bystander's"))
        waited = format_figure("us", (time.monotonic() - started) * 1e6)
        peak, budget = _peak_bytes(press.broker), _budget_bytes(press.broker)
    sizes = (format_figure("bytes", size) for size in (peak, budget))
    return table.judge(case.title, waited, *sizes, ratio=peak / budget, bound=1)


def _memory(rig: Rig, options: argparse.Namespace) -> bool:
    table = Table(["Load", "A send meanwhile", "Peak", "Budget", *VERDICT], first_width=35)
    verdicts = [_run(rig, CASES[name], table) for name in options.case or CASES]
    return all(verdicts)


def main() -> int:
    parser = new_parser("memory", __doc__)
    parser.add_argument("--case", nargs="+", choices=CASES, help="default: all")
    return run_check(parser, _memory, disk_gb=14)
