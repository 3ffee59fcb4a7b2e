"""Steady clients on kcat and on stomp.py; tools/harness/steady describes what they do.

The first argument is `kcat` or `stomp`.
"""

import importlib
import itertools
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

CLIENT, SERVERS, SEND_TOPIC, READ_TOPIC, GROUP, PAUSE_MS, *SETTINGS = sys.argv[1:]
PAUSE_SECONDS = int(PAUSE_MS) / 1000
KCAT_READ_BYTES = 1024
"""It waits for this much input before it sends any."""
STOMP_CONNECT_SECONDS = 1


def report(kind: str, number: int) -> None:
    os.write(1, f"{kind} {number} -1 -1 {time.monotonic_ns() // 1_000_000}\n".encode())


def run_kcat() -> None:
    def watch_reports(lines: Iterable[bytes]) -> None:
        for line in lines:
            if b"Message delivered" in line:
                report("sent", -1)

    def watch_records(lines: Iterable[bytes]) -> None:
        for line in lines:
            report("got", int(line.split()[0]))

    kcat = ["setpriv", "--pdeathsig", "KILL", "kcat", "-F", "/dev/null", "-E", "-b", SERVERS]
    kcat += [f"-X{setting}" for setting in SETTINGS]
    sender = subprocess.Popen(
        [*kcat, "-Pvv", "-t", SEND_TOPIC], stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    )
    reading = ["-Xauto.offset.reset=earliest", "-u", "-G", GROUP, READ_TOPIC]
    reader = subprocess.Popen([*kcat, *reading], stdout=subprocess.PIPE)
    threading.Thread(target=watch_reports, args=[sender.stderr], daemon=True).start()
    threading.Thread(target=watch_records, args=[reader.stdout], daemon=True).start()
    assert sender.stdin
    for number in itertools.count():
        time.sleep(PAUSE_SECONDS)
        sender.stdin.write(f"{number} ".ljust(KCAT_READ_BYTES - 1).encode() + b"\n")


class StompListener:
    def __init__(self) -> None:
        self.receipts: queue.Queue[bool] = queue.Queue()

    def on_connected(self, _frame: Any) -> None:
        self.receipts.put(True)

    on_receipt = on_connected

    def on_disconnected(self) -> None:
        self.receipts.put(False)

    def on_error(self, _frame: Any) -> None:
        self.receipts.put(False)

    def on_message(self, frame: Any) -> None:
        report("got", int(frame.body.split()[0]))


def run_stomp() -> None:
    """The library leaves it to the application to try the next address after a refusal."""
    os.environ["STOMP_SKIP_HOSTNAME_SCAN"] = "1"
    stomp = importlib.import_module("stomp")
    beat_ms = int(dict(each.split("=") for each in SETTINGS).get("heartbeats", 0))
    numbers = itertools.count()
    for server in itertools.cycle(SERVERS.split(",")):
        host, port = server.split(":")
        listener = StompListener()
        connection = stomp.Connection12(
            [(host, int(port))],
            heartbeats=(beat_ms, beat_ms),
            reconnect_attempts_max=1,
            timeout=STOMP_CONNECT_SECONDS,
        )
        connection.set_listener("", listener)
        with suppress(stomp.exception.StompException, OSError):
            connection.connect()
            if listener.receipts.get():
                connection.transport.socket.settimeout(None)
                connection.subscribe(f"/topic/{READ_TOPIC}", GROUP)
                for number in numbers:
                    connection.send(f"/topic/{SEND_TOPIC}", f"{number} ", receipt=str(number))
                    if not listener.receipts.get():
                        break
                    report("sent", number)
                    time.sleep(PAUSE_SECONDS)
        connection.transport.disconnect_socket()
        time.sleep(PAUSE_SECONDS)


{"kcat": run_kcat, "stomp": run_stomp}[CLIENT]()
