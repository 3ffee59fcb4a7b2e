"""Clients that send numbered messages at a steady pace, and read, whatever befalls the brokers.

Each is a program with the arguments `SERVERS SEND_TOPIC READ_TOPIC GROUP PAUSE_MS [NAME=VALUE]...`.
A body starts with its number and a space. The program prints a line for each event:

    sent|failed|got NUMBER QUEUE OFFSET MILLISECONDS

The time is the monotonic clock's, and what the client cannot tell is -1. Once the file `stop`
exists, the Java ones finish their sends, print `done`, and only read on.
"""

import itertools
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from harness import apache, kafka
from harness.broker import START_TIMEOUT_SECONDS, Broker
from harness.process import Process
from harness.remoting import Command, Connection
from harness.toolchains import java_class_path, maven_class_path

_SOURCES = Path(__file__).parent
_JVM = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-Duser.home=."]
_SEND_MESSAGE = 10

ROCKETMQ_PROMPT = {
    "pollNameServerInterval": "500",
    "heartbeatBrokerInterval": "1000",
    "mqClientApiTimeout": "1000",
    "pullTimeDelayMillsWhenException": "300",
}
KAFKA_PROMPT = {
    "request.timeout.ms": "2000",
    "socket.connection.setup.timeout.ms": "1000",
    "socket.connection.setup.timeout.max.ms": "1000",
    "reconnect.backoff.max.ms": "250",
    "retry.backoff.max.ms": "250",
    "heartbeat.interval.ms": "500",
}
"""These are the settings with which each client follows a new leader sooner."""


class Event(NamedTuple):
    number: int
    queue: int
    offset: int
    seconds: float
    """As `time.monotonic` counts."""


def _java(main: str, name: str, artifacts: Sequence[str]) -> list[str]:
    sources = [_SOURCES / "Journal.java", _SOURCES / f"{main}.java"]
    class_path = java_class_path(main, sources, maven_class_path(name, artifacts))
    return [*_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", class_path, main]


def java_rocketmq() -> list[str]:
    client = f"org.apache.rocketmq:rocketmq-client:{apache.VERSION}"
    return _java("SteadyRocketMq", f"rocketmq-client-{apache.VERSION}", [client])


def java_kafka() -> list[str]:
    client = f"org.apache.kafka:kafka-clients:{kafka.VERSION}"
    return _java("SteadyKafka", f"kafka-clients-{kafka.VERSION}", [kafka.LOGGER, client])


class SteadyClient:
    """Runs `program` in a new `directory`, whose name is its group's too. `with` kills it."""

    def __init__(
        self,
        program: Sequence[str],
        directory: Path,
        servers: str,
        *,
        send_topic: str,
        read_topic: str,
        pause_ms: int,
        settings: Mapping[str, str],
    ) -> None:
        directory.mkdir(parents=True)
        self.topic = send_topic
        arguments = [servers, send_topic, read_topic, directory.name, str(pause_ms)]
        arguments += [f"{name}={value}" for name, value in settings.items()]
        self.process = Process([*program, *arguments], directory / directory.name)
        self._stop = directory / "stop"
        self._read_bytes = 0
        self._events: dict[str, list[Event]] = {"sent": [], "failed": [], "got": []}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()

    def events(self, kind: str) -> list[Event]:
        """All so far. Raises if the program has ended."""
        if not self.process.running:
            raise self.process.failure("has exited")
        with self.process.stdout_path.open("rb") as output:
            output.seek(self._read_bytes)
            whole, newline, _ = output.read().rpartition(b"\n")
        self._read_bytes += len(whole + newline)
        for line in whole.decode(errors="replace").splitlines():
            word, _, rest = line.partition(" ")
            if word in self._events:
                number, queue, offset, milliseconds = map(int, rest.split())
                self._events[word].append(Event(number, queue, offset, milliseconds / 1000))
        return self._events[kind]

    def stop_sending(self) -> None:
        self._stop.touch()
        self.process.wait_for_output(r"(?m)^done$", START_TIMEOUT_SECONDS)


class Prober:
    """Sends to queue 0 of `topic` at each of the brokers, whatever its role, until `with` ends.

    So it finds a new leader at once, and also an old one that goes on acknowledging.
    """

    def __init__(self, brokers: Sequence[Broker], topic: str, pause_ms: int) -> None:
        self.topic = topic
        self.sent: list[Event] = []
        self.sent_to: dict[Broker, list[Event]] = {broker: [] for broker in brokers}
        self.refused: list[int] = []
        """Those of which a broker said that they were not stored."""
        self._pause_seconds = pause_ms / 1000
        self._numbers = itertools.count()
        self._stopping = threading.Event()
        self._sockets: dict[Broker, socket.socket] = {}
        self._threads = [threading.Thread(target=self._run, args=[each]) for each in brokers]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop_sending()

    def stop_sending(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            while thread.is_alive():
                self.redial()
                thread.join(0.1)

    def redial(self) -> None:
        """Drops its connections, which after a partition may be long in retransmitting."""
        for each in list(self._sockets.values()):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _run(self, broker: Broker) -> None:
        while not self._stopping.wait(self._pause_seconds):
            self._sockets[broker] = unconnected = broker.new_socket()
            with suppress(OSError), Connection(broker.remoting, unconnected, broker.admin) as link:
                while not self._stopping.wait(self._pause_seconds):
                    self._send(broker, link)

    def _send(self, broker: Broker, connection: Connection) -> None:
        number = next(self._numbers)
        zeros = dict.fromkeys(("queueId", "sysFlag", "bornTimestamp", "flag"), "0")
        fields = {"producerGroup": "prober", "topic": self.topic, **zeros}
        fields |= {"defaultTopic": "TBW102", "defaultTopicQueueNums": "1"}
        reply = connection.call(Command(_SEND_MESSAGE, fields, b"%d " % number))
        if reply.code == 0:
            event = Event(number, 0, reply.number("queueOffset"), time.monotonic())
            self.sent.append(event)
            self.sent_to[broker].append(event)
        elif reply.fields.get("ramjetReplicated") != "unconfirmed":
            self.refused.append(number)
