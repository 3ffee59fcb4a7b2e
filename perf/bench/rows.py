"""The rows of the comparison. A new one is a line in ROWS, with any work or setup that it needs."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol

from bench.footprint import Footprint
from bench.java import JavaLatency
from bench.load import Load, Shape
from bench.peers import APACHE, KAFKA, RABBITMQ, RAMJET, Setup, Stage
from bench.producers import ProducerCost
from bench.results import Result
from bench.subscribers import DroppedSessions, FanOut, IdleSubscribers
from bench.timers import TimerBurst, TimerLateness


class Work(Protocol):
    @property
    def name(self) -> str: ...

    def measure(self, stage: Stage, result: Result) -> None: ...


class Trial(NamedTuple):
    """Measured once, however many rows show it."""

    work: Work
    setup: Setup

    @property
    def key(self) -> str:
        return f"{self.setup.peer.name}/{self.setup.name}/{self.work.name}"


_CAP_BYTES = 4 * 2**30
_CAPPED = {"store.max_size": f"{_CAP_BYTES >> 20}MiB", "store.when_full": "drop_oldest"}
FRESH = Setup(RAMJET, "fresh")
RECYCLED = Setup(RAMJET, "recycled", _CAPPED, _CAP_BYTES)
INTERVAL = Setup(RAMJET, "interval", {**_CAPPED, "store.sync": "interval"}, _CAP_BYTES)
TLS = Setup(RAMJET, "tls", {**_CAPPED, "tls.mode": "optional"}, _CAP_BYTES)
SIGNED = Setup(RAMJET, "signed", _CAPPED, _CAP_BYTES, accounts=True)
APACHE_SIGNED = Setup(APACHE, "signed", accounts=True)
# Timers that stay pending would weigh on other work.
RAMJET_TIMERS = Setup(RAMJET, "timers")
APACHE_TIMERS = Setup(APACHE, "timers")
UNSYNCED = Setup(APACHE, "unsynced", {"enablePropertyFilter": "true"})
SYNC_FLUSH = Setup(APACHE, "sync-flush", {"flushDiskType": "SYNC_FLUSH"})
RAMJET_KAFKA = Setup(RAMJET, "kafka", _CAPPED, _CAP_BYTES, kafka=True)
# Like Ramjet's, its store is capped: here at about 1 GiB for each topic.
_KAFKA_CAPPED = {
    "log.segment.bytes": str(128 << 20),
    "log.retention.bytes": str(128 << 20),
    "log.retention.check.interval.ms": "5000",
    "log.segment.delete.delay.ms": "0",
}
APACHE_KAFKA = Setup(KAFKA, "unsynced", _KAFKA_CAPPED, kafka=True)
RAMJET_STOMP = Setup(RAMJET, "stomp", _CAPPED, _CAP_BYTES, stomp=True)
RABBITMQ_STOMP = Setup(RABBITMQ, "stomp", stomp=True)
# Memory that other work has freed would hide what the subscribers take.
RAMJET_IDLE = Setup(
    RAMJET, "idle", {"stomp.session_patience": "1s"}, fill_bytes=256 << 20, stomp=True
)
RABBITMQ_IDLE = Setup(RABBITMQ, "idle", stomp=True)


def _shapes(*pairs: tuple[int, int]) -> tuple[Shape, ...]:
    return tuple(Shape(*pair) for pair in pairs)


_WINDOWS = _shapes((1, 512), (1, 64), (1, 4096), (4, 64), (4, 512), (4, 2048), (4, 4096))
SEND_1K = Load("send-1k", ("send",), _WINDOWS)
SEND_TLS = Load("send-tls", ("send", "--tls"), _WINDOWS)
SEND_128 = Load("send-128", ("send", "--size=128"), _WINDOWS)
SEND_16K = Load("send-16k", ("send", "--size=16KiB"), _shapes((8, 16), (2, 64), (1, 128)))
CONNECTIONS = Load("connections", ("send",), _shapes((256, 1)))
BACKLOG = Load("backlog", ("pull",), _shapes((8, 1), (2, 1), (1, 1)), backlog=1_000_000)
SQL = Load("sql", ("pull", "--sql"), BACKLOG.shapes, backlog=500_000, backlog_arguments=("--sql",))
POP = Load(
    "pop", ("pop", "--duration=2"), _shapes((4, 32), (1, 8), (4, 8), (4, 128)), backlog=500_000
)
PACED = Load("p99", ("send", "--rate=20k", "--warmup=100ms"), _shapes((1, 4096)), "p50_us")
LONE = Load("lone", ("send",), _shapes((1, 1)), "p50_us")
SEND_FRESH = Load("send-fresh", ("send",), _shapes((1, 4096), (4, 2048)), cold_count=2_000_000)
_TRANSACTION_WINDOWS = _shapes((4, 128), (1, 64), (16, 128), (32, 128))
TRANSACTIONS = Load("transactions", ("send", "--transactional"), _TRANSACTION_WINDOWS)
# Apache's broker gets less to do, since it could not keep up.
LATENESS, APACHE_LATENESS = TimerLateness(10_000_000, 100_000), TimerLateness(500_000, 5000)
KAFKA_1K = Load("kafka-1k", ("send",), _shapes((64, 5)))
KAFKA_16K = Load("kafka-16k", ("send", "--batch=16"), _shapes((16, 5), (64, 5)))
KAFKA_500K = Load("kafka-500k", ("send", "--batch=500"), _shapes((4, 5), (2, 5)))
KAFKA_FETCH = Load(
    "kafka-fetch",
    ("pull",),
    _shapes((8, 1), (2, 1)),
    backlog=32_768,
    backlog_arguments=("--batch=16",),
    rereads=True,
)
STOMP_1K = Load("stomp-1k", ("send",), _shapes((1, 512), (1, 4096), (4, 64), (4, 2048)))
JAVA = JavaLatency("java", rate=2000)
FOOTPRINT = Footprint()


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    metric: str
    work: Work
    target: Fraction | int | None = None
    """For Ramjet's figure over Apache's: the least for a rate, and otherwise the most."""
    ramjet: Setup = RECYCLED
    apache: Setup = UNSYNCED
    apache_work: Work | None = None
    limit: float | None = None
    """In place of a target: what Ramjet's own figure must stay under."""

    @property
    def trials(self) -> tuple[Trial, Trial]:
        return Trial(self.work, self.ramjet), Trial(self.apache_work or self.work, self.apache)


# fmt: off
ROWS = (
    Row("send-1k", "Pipelined sends of 1 KiB", "rate", SEND_1K, 20),
    Row("send-128", "Pipelined sends of 128 B", "rate", SEND_128, 25),
    Row("send-16k", "Sends of 16 KiB, 128 in flight", "rate", SEND_16K, 12),
    Row("send-tls", "Pipelined sends of 1 KiB over TLS", "rate", SEND_TLS, 10, TLS),
    Row("send-signed", "Pipelined sends of 1 KiB, signed and checked", "rate", SEND_1K, 10, SIGNED,
        APACHE_SIGNED),
    Row("connections", "256 connections, one send in flight on each", "rate", CONNECTIONS, 3),
    Row("backlog", "Reading a 1 GB backlog of 1 KiB, 32 a pull, 8 queues", "rate", BACKLOG, 3),
    Row("sql", "Pulls whose SQL92 filter takes half of a backlog of 1 KiB", "rate", SQL, 5),
    Row("pop", "POP with an ack for each 1 KiB message, 32 a pop, 8 queues", "rate", POP, 10),
    Row("p99", "p99 at 20,000 sends/s", "p99_us", PACED, Fraction(1, 8)),
    Row("lone-sync", "Median of a lone send, against `SYNC_FLUSH`", "p50_us", LONE,
        Fraction(3, 5), apache=SYNC_FLUSH),
    Row("lone-interval", "Median of a lone send with `store.sync = interval`", "p50_us", LONE,
        Fraction(1, 2), ramjet=INTERVAL),
    Row("transactions", "Transactional sends of 1 KiB, each committed", "rate", TRANSACTIONS, 10),
    Row("timers", "Delivering timers of 128 B that fall due together", "rate",
        TimerBurst(2_000_000, 5), 10, RAMJET_TIMERS, APACHE_TIMERS, TimerBurst(300_000, 30)),
    Row("timers-p99", "p99 lateness with 10 million timers pending and 100,000/s firing",
        "p99_us", LATENESS, None, RAMJET_TIMERS, APACHE_TIMERS, APACHE_LATENESS),
    Row("timers-memory", "Memory with those timers", "memory_bytes", LATENESS, None,
        RAMJET_TIMERS, APACHE_TIMERS, APACHE_LATENESS),
    Row("start", "Start", "start_seconds", FOOTPRINT, Fraction(1, 10), FRESH),
    Row("memory", "Memory once started", "memory_bytes", FOOTPRINT, Fraction(1, 8), FRESH),
    Row("idle", "Idle CPU", "idle_cpu_percent", FOOTPRINT, Fraction(1, 5), FRESH),
    Row("send-fresh", "Pipelined sends of 1 KiB, to a fresh store", "rate", SEND_FRESH,
        ramjet=FRESH, apache_work=SEND_1K),
    Row("cpu-send-1k", "Broker's CPU per send of 1 KiB", "cpu_us", SEND_1K),
    Row("cpu-send-128", "Broker's CPU per send of 128 B", "cpu_us", SEND_128),
    Row("cpu-backlog", "Broker's CPU per message read", "cpu_us", BACKLOG),
    Row("producer", "Async sends of 1 KiB per CPU-second: libramjet against the Java client",
        "rate", ProducerCost("producer-c", java=False), 5, RECYCLED, RECYCLED,
        ProducerCost("producer-java", java=True)),
    Row("java-p50", "Java client, end to end at 2,000/s: median", "p50_us", JAVA),
    Row("java-p99", "Java client, end to end at 2,000/s: p99", "p99_us", JAVA),
    Row("kafka-1k", "Kafka: one 1 KiB record a request, 64 connections × 5", "rate", KAFKA_1K, 6,
        RAMJET_KAFKA, APACHE_KAFKA),
    Row("kafka-16k", "Kafka: 1 KiB records in batches of 16", "rate", KAFKA_16K, 5,
        RAMJET_KAFKA, APACHE_KAFKA),
    Row("kafka-500k", "Kafka: 1 KiB records in batches of 500", "rate", KAFKA_500K, 3,
        RAMJET_KAFKA, APACHE_KAFKA),
    Row("kafka-fetch", "Kafka: fetching the latest 32 MiB of 1 KiB records", "rate", KAFKA_FETCH, 1,
        RAMJET_KAFKA, APACHE_KAFKA),
    Row("stomp-1k", "STOMP: persistent sends of 1 KiB, with receipts", "rate", STOMP_1K, 20,
        RAMJET_STOMP, RABBITMQ_STOMP),
    Row("stomp-fan-out", "STOMP: deliveries of 128 B to 1,000 subscribers", "rate",
        FanOut(1000, 5000), 50, RAMJET_STOMP, RABBITMQ_STOMP, FanOut(1000, 256)),
    Row("stomp-idle", "STOMP: memory for each idle subscriber", "each_kilobytes",
        IdleSubscribers(10_000), None, RAMJET_IDLE, RABBITMQ_IDLE, IdleSubscribers(1000), limit=8),
    Row("stomp-dropped", "STOMP: memory left by each session that has dropped", "each_kilobytes",
        DroppedSessions(10_000), None, RAMJET_IDLE, RABBITMQ_IDLE, DroppedSessions(300), limit=0.5),
)
# fmt: on
