"""The rows of the comparison. On each setup, they are measured in this order."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

from bench import setups
from bench.cold import ColdBacklog
from bench.commands import CommandLine
from bench.crowd import Crowd
from bench.footprint import Footprint
from bench.java import JavaLatency
from bench.limits import Limits, Roles
from bench.load import Backlog, Load, Shape
from bench.peers import APACHE, KAFKA, NATS, RABBITMQ
from bench.producers import ProducerCost
from bench.row import Row, Table, Trial
from bench.subscribers import DroppedSessions, FanOut, IdleSubscribers
from bench.timers import TimerBurst, TimerLateness


def _shapes(*pairs: tuple[int, int]) -> tuple[Shape, ...]:
    return tuple(Shape(*pair) for pair in pairs)


# Wider sweeps find each broker's best among these.
_WINDOWS = _shapes((1, 4096), (1, 64), (4, 2048))
_READERS = _shapes((1, 1), (8, 1))
_FEW_AND_LARGE = _shapes((4, 2), (1, 2))


def _send(name: str, arguments: str = "", shapes: tuple[Shape, ...] = _WINDOWS) -> Load:
    return Load(name, f"send {arguments}", shapes, path="send")


def _pull(name: str, backlog: Backlog, arguments: str = "") -> Load:
    return Load(name, f"pull {arguments}", _READERS, backlog=backlog, path="pull")


# fmt: off
SEND_1K = _send("send-1k")
SEND_128 = _send("send-128", "--size=128")
CONNECTIONS = _send("connections", shapes=_shapes((256, 1)))
BACKLOG = _pull("backlog", Backlog("backlog", 1_000_000))
LONE = Load("lone", "send", _shapes((1, 1)), "p50_us", path="send")
FOOTPRINT = Footprint()
_JAVA = JavaLatency("java", rate=2000)
# Half of these pass the filter. POP takes all.
_SCORED = Backlog("scored", 500_000, "--sql")
_timers = partial(Row, ramjet=setups.RAMJET_TIMERS, rival=setups.APACHE_TIMERS)
# Apache's broker gets less to do, since it could not keep up.
_lateness = partial(_timers, work=TimerLateness(10_000_000, 100_000),
                    rival_work=TimerLateness(500_000, 5000))
_reads = partial(Row, ramjet=setups.RAMJET_READS, rival=setups.APACHE_READS)
_footprint = partial(Row, work=FOOTPRINT, ramjet=setups.FRESH)
_cold = partial(Row, work=ColdBacklog(), ramjet=setups.RAMJET_COLD, rival=setups.APACHE_COLD)

_ROCKETMQ = Table("rocketmq", APACHE.title, (
    Row("send-1k", "Pipelined sends of 1 KiB", SEND_1K, 20),
    Row("send-128", "Pipelined sends of 128 B", SEND_128, 25),
    Row("send-16k", "Sends of 16 KiB, 128 in flight",
        _send("send-16k", "--size=16KiB", _shapes((8, 16), (2, 64))), 12),
    Row("send-tls", "Pipelined sends of 1 KiB over TLS", Load("send-tls", "send --tls", _WINDOWS),
        10, ramjet=setups.TLS),
    Row("send-signed", "Pipelined sends of 1 KiB, signed and checked", SEND_1K, 10,
        ramjet=setups.SIGNED, rival=setups.APACHE_SIGNED),
    Row("connections", "256 connections, one send in flight on each", CONNECTIONS, 3),
    Row("transactions", "Transactional sends of 1 KiB, each committed",
        Load("transactions", "send --transactional", _shapes((16, 128), (1, 64))), 10),
    _reads("backlog", "Reading a 1 GB backlog of 1 KiB, 32 a pull, 8 queues", BACKLOG, 3),
    _reads("sql", "Pulls whose SQL92 filter takes half of a backlog of 1 KiB",
           Load("sql", "pull --sql", _READERS, backlog=_SCORED, path="sql"), 5),
    _reads("pop", "POP with an ack for each 1 KiB message, 32 a pop, 8 queues",
           Load("pop", "pop --duration=2", _shapes((4, 32), (4, 128)), backlog=_SCORED), 10),
    _cold("cold", "Reading a backlog five times the memory, beside live traffic", target=3),
    _cold("cold-p99", "p99 of that live traffic, end to end at 2,500/s", metric="live_p99_us"),
    Row("p99", "p99 at 20,000 sends/s",
        Load("p99", "send --rate=20k --warmup=100ms", _shapes((1, 4096)), "p50_us", path="send"),
        Fraction(1, 8), "p99_us"),
    Row("lone-sync", "Median of a lone send, against `SYNC_FLUSH`", LONE, Fraction(3, 5), "p50_us",
        rival=setups.SYNC_FLUSH),
    Row("lone-interval", "Median of a lone send with `store.sync = interval`", LONE, Fraction(1, 2),
        "p50_us", setups.INTERVAL),
    Row("java-p50", "Java client, end to end at 2,000/s: median", _JAVA, None, "p50_us"),
    Row("java-p99", "Java client, end to end at 2,000/s: p99", _JAVA, None, "p99_us"),
    _timers("timers", "Delivering timers of 128 B that fall due together", TimerBurst(2_000_000, 3),
            10, rival_work=TimerBurst(150_000, 15)),
    _lateness("timers-p99", "p99 lateness with 10 million timers pending and 100,000/s firing",
              metric="p99_us"),
    _lateness("timers-memory", "Memory with those timers", metric="memory_bytes"),
    _footprint("start", "Start", target=Fraction(1, 10), metric="start_seconds"),
    _footprint("memory", "Memory once started", target=Fraction(1, 8), metric="memory_bytes"),
    _footprint("idle", "Idle CPU", target=Fraction(1, 5), metric="idle_cpu_percent"),
    Row("cpu-send-1k", "Broker's CPU per send of 1 KiB", SEND_1K, None, "cpu_us"),
    Row("cpu-send-128", "Broker's CPU per send of 128 B", SEND_128, None, "cpu_us"),
    Row("cpu-connections", "Broker's CPU per send on 256 connections", CONNECTIONS, None, "cpu_us"),
    _reads("cpu-backlog", "Broker's CPU per message read", BACKLOG, None, "cpu_us"),
))

_replicated = partial(Row, ramjet=setups.GROUP, rival=setups.PAIR)
_REPLICATED = Table("replicas", f"{APACHE.title}, master and slave", (
    _replicated("replicated", "Pipelined sends of 1 KiB", SEND_1K, 10),
    _replicated("replicated-lone", "Median of a lone send", LONE, None, "p50_us"),
))


def _produce(name: str, arguments: str, *shapes: tuple[int, int]) -> Load:
    return _send(name, f"--kafka {arguments}", _shapes(*shapes))


def _fetch(name: str, backlog: Backlog) -> Load:
    return Load(name, "pull --kafka", _shapes((8, 1), (2, 1)), backlog=backlog, path="fetch")


_kafka = partial(Row, ramjet=setups.RAMJET_KAFKA, rival=setups.APACHE_KAFKA)
_fetching = partial(Row, ramjet=setups.RAMJET_FETCHES, rival=setups.KAFKA_FETCHES)
_KAFKA_1K = _produce("kafka-1k", "", (64, 5))
_KAFKA_16K = _produce("kafka-16k", "--batch=16", (16, 5), (64, 5))
_KAFKA_FETCH = replace(_fetch("kafka-fetch", Backlog("tail", 32_768, "--kafka --batch=16 -w5")),
                       rereads=True)
_KAFKA = Table("kafka", KAFKA.title, (
    _kafka("kafka-1k", "One record of 1 KiB a request, 64 connections × 5", _KAFKA_1K, 6),
    _kafka("kafka-16k", "Batches of 16", _KAFKA_16K, 5),
    _kafka("kafka-500k", "Batches of 500",
           _produce("kafka-500k", "--batch=500", (4, 5), (2, 5)), 3),
    _fetching("kafka-fetch", "Fetching the latest 32 MiB", _KAFKA_FETCH, 1,
              limits=("tcp-copy", "tcp-sendfile")),
))


def _drain(name: str, backlog: Backlog) -> Load:
    return Load(name, f"pull --stomp --topic={name}", _shapes((1, 1)), backlog=backlog, drains=True)


_stomp = partial(Row, ramjet=setups.RAMJET_STOMP, rival=setups.RABBITMQ_STOMP)
_idle = partial(Row, metric="each_kilobytes", ramjet=setups.RAMJET_IDLE, rival=setups.RABBITMQ_IDLE)
_STOMP_WINDOWS = _shapes((1, 4096), (4, 64))
_STOMP_1K = _send("stomp-1k", "--stomp", _STOMP_WINDOWS)
_STOMP = Table("stomp", RABBITMQ.title, (
    _stomp("stomp-1k", "Persistent sends of 1 KiB, with receipts", _STOMP_1K, 20),
    _stomp("stomp-fan-out", "Deliveries of 128 B to 1,000 subscribers", FanOut(1000, 3000), 50,
           rival_work=FanOut(1000, 96)),
    _idle("stomp-idle", "Memory for each idle subscriber", IdleSubscribers(10_000),
          rival_work=IdleSubscribers(1000), bound=8),
    _idle("stomp-dropped", "Memory left by each session that has dropped", DroppedSessions(10_000),
          rival_work=DroppedSessions(300), bound=0.5),
))

_NATS_WINDOWS = _shapes((1, 512), (1, 4096), (4, 512))
_NATS_1K = _send("nats-1k", "--nats", _NATS_WINDOWS)
_NATS = Table("nats", NATS.title, (
    Row("nats-1k", "Sends of 1 KiB; NATS does not sync", SEND_1K, 5, rival=setups.NATS_UNSYNCED,
        rival_work=_NATS_1K),
    Row("nats-128", "Sends of 128 B; NATS does not sync", SEND_128, 5, rival=setups.NATS_UNSYNCED,
        rival_work=_send("nats-128", "--nats --size=128", _NATS_WINDOWS)),
    Row("nats-synced", "Sends of 1 KiB; both sync", SEND_1K, 5, rival=setups.NATS_SYNCED,
        rival_work=_send("nats-1k", "--nats", _shapes((1, 512), (4, 64)))),
))

_PLAIN_SEND, _PLAIN_PULL = Trial(SEND_1K, setups.RECYCLED), Trial(BACKLOG, setups.RAMJET_READS)
_sends = partial(Row, target=2, plain=_PLAIN_SEND)
_pulls = partial(_reads, target=2, plain=_PLAIN_PULL)
_produces = partial(_kafka, target=2, plain=Trial(_KAFKA_16K, setups.RAMJET_KAFKA))
_fetches = partial(_fetching, target=2, plain=Trial(_KAFKA_FETCH, setups.RAMJET_FETCHES),
                   limits=("disk-read", "tcp-sendfile"))
_stomps = partial(_stomp, target=2, plain=Trial(_STOMP_1K, setups.RAMJET_STOMP))
_PROPERTIES = "--properties=30 --escaped"
_RARE = Backlog("rare", 500_000, "--sql --tag --one-in=10k")
_QUEUES_10K = replace(_send("queues-10k", shapes=_WINDOWS[:2]), scaled=(("--queues", 10_000),))
_KAFKA_BACKLOG = _fetch("kafka-backlog", Backlog("old", 500_000, "--kafka --batch=16 -w5"))
_STOMP_DRAIN = _drain("stomp-drain", Backlog("stomp-drain", 300_000, "--stomp"))
_RABBITMQ_DRAIN = _drain("stomp-drain", Backlog("stomp-drain", 30_000, "--stomp"))


def _rare(name: str, option: str, path: str) -> Load:
    return Load(name, f"pull {option} --one-in=10k", _READERS, "search_rate", _RARE, rereads=True,
                path=path)


_SHAPES = Table("shapes", "Its peer", ranked=True, rows=(
    _pulls("pull-16", "RocketMQ: reading 16 B",
           _pull("pull-16", Backlog("tiny", 1_000_000, "--size=16 --batch=32 -w64"))),
    _pulls("pull-4m", "RocketMQ: reading 4 MiB",
           _pull("pull-4m", Backlog("huge", 256, "-s4MiB -w4")),
           limits=("disk-read", "tcp-copy")),
    _pulls("tag-rare", "RocketMQ: searching for a tag that 1 in 10,000 has",
           _rare("tag-rare", "--tag", "pull"), metric="search_rate"),
    _pulls("sql-rare", "RocketMQ: searching by SQL92 for 1 in 10,000",
           _rare("sql-rare", "--sql", "sql"), metric="search_rate"),
    _pulls("groups", "RocketMQ: 1,000 groups read a topic and commit",
           Load("groups", "pull", _shapes((100, 1)), backlog=Backlog("shared", 16_384),
                rereads=True, scaled=(("--groups", 1000),))),
    _pulls("pull-queues", "RocketMQ: reading a backlog from 1,000 queues",
           replace(_pull("pull-queues", Backlog("spread", 500_000)), scaled=(("--queues", 1000),))),
    _pulls("pull-kafka", "RocketMQ: reading what Kafka's clients sent",
           _pull("pull-kafka", Backlog("batches", 1_000_000, "--kafka --batch=16 -w5")),
           rival_work=BACKLOG),
    _sends("send-16", "RocketMQ: sends of 16 B", _send("send-16", "--size=16")),
    _sends("properties", "RocketMQ: sends with 30 escaped properties",
           _send("properties", _PROPERTIES, _WINDOWS[:2])),
    _sends("send-batch", "RocketMQ: batches of 32 sends",
           _send("send-batch", "--batch=32", _shapes((1, 128), (1, 8)))),
    _sends("send-4m", "RocketMQ: sends of 4 MiB", _send("send-4m", "--size=4MiB", _FEW_AND_LARGE)),
    _sends("send-fresh", "RocketMQ: sends to a fresh store",
           Load("send-fresh", "send", _shapes((4, 2048)), cold_count=2_000_000),
           ramjet=setups.FRESH, rival_work=SEND_1K),
    _sends("retention", "RocketMQ: sends while retention removes as much", SEND_1K,
           ramjet=setups.EXPIRING),
    _sends("connections-10k", "RocketMQ: 10,000 connections, one send in flight on each",
           Crowd("connections-10k", "send", _shapes((10_000, 1)))),
    _sends("queues-1", "RocketMQ: sends to one queue", _send("queues-1", "-q1", _WINDOWS[:2])),
    _sends("queues-10k", "RocketMQ: sends to 10,000 queues", _QUEUES_10K),

    _fetches("kafka-backlog", "Kafka: fetching a backlog of 500 MB", _KAFKA_BACKLOG),
    _fetches("kafka-rocketmq", "Kafka: fetching what RocketMQ's clients sent",
             _fetch("kafka-rocketmq", Backlog("messages", 500_000)), rival_work=_KAFKA_BACKLOG),
    _produces("kafka-16", "Kafka: batches of 1,000 records of 16 B",
              _produce("kafka-16", "--size=16 --batch=1000", (16, 5))),
    _produces("kafka-headers", "Kafka: batches of 16, with 30 headers each",
              _produce("kafka-headers", f"--batch=16 {_PROPERTIES}", (16, 5))),
    _produces("kafka-4m", "Kafka: records of 4 MiB",
              _produce("kafka-4m", "--size=4MiB", (4, 2), (1, 2))),
    _produces("kafka-connections", "Kafka: 10,000 connections, one record in flight on each",
              Crowd("kafka-connections", "send --kafka", _shapes((10_000, 1)))),
    _produces("kafka-partitions", "Kafka: batches of 16 to 1,000 partitions",
              replace(_produce("kafka-partitions", "--batch=16", (16, 5)),
                      scaled=(("--queues", 1000),))),

    _stomps("stomp-drain", "STOMP: draining a queue", _STOMP_DRAIN, rival_work=_RABBITMQ_DRAIN,
            plain=_PLAIN_PULL),
    _stomps("stomp-rocketmq", "STOMP: draining what RocketMQ's clients sent",
            _drain("stomp-rocketmq", Backlog("stomp-rocketmq-0", 300_000, "-q1")),
            rival_work=_RABBITMQ_DRAIN, plain=_PLAIN_PULL),
    _stomps("stomp-16", "STOMP: sends of 16 B", _send("stomp-16", "--stomp -s16", _STOMP_WINDOWS)),
    _stomps("stomp-headers", "STOMP: sends with 30 escaped headers",
            _send("stomp-headers", f"--stomp {_PROPERTIES}", _STOMP_WINDOWS)),
    _stomps("stomp-connections", "STOMP: 1,000 connections, one send in flight on each",
            Crowd("stomp-connections", "send --stomp", _shapes((1000, 1)))),
    _stomps("stomp-4m", "STOMP: sends of 4 MiB",
            _send("stomp-4m", "--stomp -s4MiB", _FEW_AND_LARGE)),
))

OWN = Table("own", "Its plain case", (
    Row("own-queues-10k", "Sends to 10,000 queues, against 8", _QUEUES_10K, Fraction(7, 10),
        rival=setups.RECYCLED, rival_work=SEND_1K),
    Row("own-queues-100k", "Sends to 100,000 queues in 100 topics, against 8",
        replace(_send("queues-100k", shapes=_WINDOWS[:1]),
                scaled=(("--topics", 100), ("--queues", 1000))),
        ramjet=setups.MANY_QUEUES, rival=setups.RECYCLED, rival_work=SEND_1K),
    _cold("own-cold-p99", "p99 of live traffic beside a cold reader, against none", target=2,
          metric="live_p99_us", rival=setups.RAMJET_COLD, rival_metric="quiet_p99_us"),
))

_library = partial(Row, work=ProducerCost("producer-c", java=False), target=2,
                   ramjet=setups.CLIENTS, rival=setups.CLIENTS,
                   rival_work=ProducerCost("producer-java", java=True))
_LIBRARY = Table("library", "The Java client", (
    _library("producer-16", "Sends of 16 B for each second of CPU", metric="small_rate"),
    _library("producer", "Sends of 1 KiB for each second of CPU", target=5),
    _library("producer-64k", "Sends of 64 KiB for each second of CPU", metric="large_rate"),
))


def _commands(name: str, what: str, lines: int, line_bytes: int) -> tuple[Row, ...]:
    work = CommandLine(f"ramjet-{name}", lines, line_bytes, kcat=False)
    kcat = CommandLine(f"kcat-{name}", lines, line_bytes, kcat=True)
    return tuple(
        Row(f"{verb}-{name}", f"`ramjet {verb}`: {what}", work, Fraction(1, 2), f"{verb}_seconds",
            setups.CLIENTS, setups.CLIENTS, kcat)
        for verb in ("send", "tail")
    )


_COMMANDS = Table("commands", "kcat", (
    *_commands("line", "one line", 1, 100),
    *_commands("lines", "a million lines of 100 B", 1_000_000, 100),
    *_commands("long-lines", "500 lines of 512 KiB", 500, 512 << 10),
))

_limit = partial(Row, work=Limits(), ramjet=setups.MACHINE, rival=None)
_LIMITS = Table("limits", "", (
    _limit("disk-write", "Direct, synced writes: 1 MiB each, 8 in flight",
           metric="write_byte_rate"),
    _limit("disk-read", "Direct reads: 1 MiB each, 8 in flight", metric="read_byte_rate"),
    _limit("disk-sync", "Median of one direct, synced write of 4 KiB", metric="sync_us"),
    _limit("tcp-copy", "Loopback TCP from one core to another, by `send`", metric="copy_byte_rate"),
    _limit("tcp-sendfile", "The same by `sendfile`", metric="sendfile_byte_rate"),
    _limit("tcp-receive", "The receiver's CPU for each KiB", metric="receive_ns"),
))

_role = partial(Row, work=Roles(), ramjet=setups.MACHINE, rival=None)
_ROLES = Table("roles", "", (
    _role("io-1k", "The I/O role, for a send of 1 KiB", metric="io_1024_ns"),
    _role("io-128", "The I/O role, for a send of 128 B", metric="io_128_ns"),
    _role("dispatch-1k", "The dispatcher and the writer, for 1 KiB", metric="dispatch_1024_ns"),
    _role("dispatch-128", "The dispatcher and the writer, for 128 B", metric="dispatch_128_ns"),
))
# fmt: on

TABLES = (
    *(_ROCKETMQ, _REPLICATED, _KAFKA, _STOMP, _NATS, _SHAPES, OWN),
    *(_LIBRARY, _COMMANDS, _LIMITS, _ROLES),
)
ROWS = tuple(row for table in TABLES for row in table.rows)
ROW = {row.name: row for row in ROWS}
