"""What the machine gives with no broker in the way, and what Ramjet's roles cost on their own."""

import mmap
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.peers import Stage
from bench.results import Figures, Result
from bench.rig import BUILD, Rig
from harness import HarnessError
from harness.network import LOOPBACK

# Pieces are so large that the interpreter's own time is lost in the kernel's.
_PIECE_BYTES = 2**20
_BLOCK_BYTES = 4096
_IN_FLIGHT = 8
_FILE_PIECES = 2048
_SYNCS = 2000
_STREAM_PIECES = 32
_STREAM_SECONDS = 0.4


def _buffer(size: int) -> mmap.mmap:
    """Aligned for direct I/O, and with bytes that no host can compress."""
    buffer = mmap.mmap(-1, size)
    buffer.write(os.urandom(size))
    return buffer


def _sweep(rig: Rig, move: Callable[[mmap.mmap, int], int]) -> float:
    """Moves each piece of the file once, and returns the bytes a second."""
    pieces = rig.count(_FILE_PIECES)
    buffers = [_buffer(_PIECE_BYTES) for _ in range(_IN_FLIGHT)]

    def lane(first: int) -> int:
        os.sched_setaffinity(0, {rig.broker_cpu})
        indexes = range(first, pieces, _IN_FLIGHT)
        return sum(move(buffers[first], index * _PIECE_BYTES) for index in indexes)

    started = time.monotonic()
    with ThreadPoolExecutor(_IN_FLIGHT) as pool:
        return sum(pool.map(lane, range(_IN_FLIGHT))) / (time.monotonic() - started)


def _write_rate(rig: Rig, file: int) -> float:
    return _sweep(rig, lambda buffer, at: os.pwritev(file, [buffer], at))


def _sync_us(rig: Rig, file: int) -> float:
    os.sched_setaffinity(0, {rig.broker_cpu})
    block, times = _buffer(_BLOCK_BYTES), []
    for index in range(rig.count(_SYNCS)):
        started = time.monotonic()
        os.pwritev(file, [block], index * _BLOCK_BYTES)
        times.append(time.monotonic() - started)
    return statistics.median(times) * 1e6


def _disk(rig: Rig, file: int) -> Figures:
    with ThreadPoolExecutor(1) as pinned:
        return {
            "write_byte_rate": _write_rate(rig, file),
            "read_byte_rate": _sweep(rig, lambda buffer, at: os.preadv(file, [buffer], at)),
            "sync_us": pinned.submit(_sync_us, rig, file).result(),
        }


def _stream(rig: Rig, send: Callable[[socket.socket, int], object]) -> tuple[float, float]:
    """From the broker's CPU to the load's: bytes a second, and the receiver's ns for each KiB."""

    def feed(sender: socket.socket) -> None:
        os.sched_setaffinity(0, {rig.broker_cpu})
        with sender:
            # BBR, the default of some hosts, paces even loopback.
            sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
            end = time.monotonic() + rig.seconds(_STREAM_SECONDS)
            while time.monotonic() < end:
                for piece in range(_STREAM_PIECES):
                    send(sender, piece * _PIECE_BYTES)

    def drain(receiver: socket.socket) -> tuple[float, float]:
        os.sched_setaffinity(0, {rig.load_cpu})
        buffer, total = bytearray(_PIECE_BYTES), 0
        started, cpu_before = time.monotonic(), time.thread_time_ns()
        with receiver:
            while got := receiver.recv_into(buffer):
                total += got
        cpu_ns = time.thread_time_ns() - cpu_before
        return total / (time.monotonic() - started), cpu_ns * 1024 / max(total, 1)

    with socket.create_server((LOOPBACK, 0)) as listener, ThreadPoolExecutor(2) as pool:
        feeding = pool.submit(feed, socket.create_connection(listener.getsockname()))
        figures = pool.submit(drain, listener.accept()[0]).result()
        feeding.result()
        return figures


def _network(rig: Rig, path: Path) -> Figures:
    content = memoryview(path.read_bytes())
    copy, receive_ns = _stream(rig, lambda to, at: to.sendall(content[at : at + _PIECE_BYTES]))
    with path.open("rb") as file:
        spliced, _ = _stream(
            rig, lambda to, at: os.sendfile(to.fileno(), file.fileno(), at, _PIECE_BYTES)
        )
    return {"copy_byte_rate": copy, "sendfile_byte_rate": spliced, "receive_ns": receive_ns}


@dataclass(frozen=True)
class Limits:
    name: str = "limits"

    def measure(self, stage: Stage, result: Result) -> None:
        rig, directory = stage.rig, stage.broker.directory
        (directory / "stream").write_bytes(os.urandom(_STREAM_PIECES * _PIECE_BYTES))
        file = os.open(directory / "disk", os.O_RDWR | os.O_CREAT | os.O_DIRECT | os.O_DSYNC)
        try:
            _write_rate(rig, file)  # A log reuses its segments, so blocks are written before.
            for _ in range(rig.effort.runs):
                result.runs.append(_disk(rig, file) | _network(rig, directory / "stream"))
        finally:
            os.close(file)


@dataclass(frozen=True)
class Roles:
    name: str = "roles"

    def measure(self, stage: Stage, result: Result) -> None:
        for _ in range(stage.rig.effort.runs):
            program = BUILD / "perf" / "micro" / "roles_bench"
            done = subprocess.run([program], capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise HarnessError(f"{program.name} failed: {done.stderr}")
            figures: Figures = {}
            for size, _unit, _rate, io, dispatch in map(str.split, done.stdout.splitlines()[1:]):
                figures |= {f"io_{size}_ns": float(io), f"dispatch_{size}_ns": float(dispatch)}
            result.runs.append(figures)
