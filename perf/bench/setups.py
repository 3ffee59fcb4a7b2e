"""The configurations in which each broker is measured."""

from dataclasses import replace

from bench.peers import APACHE, APACHE_PAIR, KAFKA, NATS, RABBITMQ, RAMJET, RAMJET_GROUP, Setup

_CAP_BYTES = 4 * 2**30
_CAPPED = {"store.max_size": f"{_CAP_BYTES >> 20}MiB", "store.when_full": "drop_oldest"}


def _recycled(name: str, settings: dict[str, str], *, accounts: bool = False) -> Setup:
    """A store that has filled up and reuses its segments, as one in service does."""
    return Setup(RAMJET, name, _CAPPED | settings, _CAP_BYTES, accounts)


FRESH = Setup(RAMJET, "fresh")
RECYCLED = _recycled("recycled", {})
INTERVAL = _recycled("interval", {"store.sync": "interval"})
TLS = _recycled("tls", {"tls.mode": "optional"})
SIGNED = _recycled("signed", {}, accounts=True)
# A record of 4 MiB, with its batch around it, is over the default.
RAMJET_KAFKA = _recycled("kafka", {"broker.max_message_size": "5MiB"})
RAMJET_STOMP = _recycled("stomp", {})
CLIENTS = _recycled("clients", {})
MANY_QUEUES = _recycled("queues", {"memory.budget": "2GiB"})
# Sends are refused, and the row fails, unless retention keeps up with them.
EXPIRING = Setup(RAMJET, "expiring", {"store.retention": "1s", "store.max_size": "8GiB"}, 2**31)
GROUP = Setup(RAMJET_GROUP, "three", _CAPPED, _CAP_BYTES)
# Timers that stay pending would weigh on other work.
RAMJET_TIMERS = Setup(RAMJET, "timers")
RAMJET_COLD = Setup(RAMJET, "cold")
# Memory that other work has freed would hide what the subscribers take.
RAMJET_IDLE = Setup(RAMJET, "idle", {"stomp.session_patience": "1s"}, fill_bytes=256 << 20)
# This one only stands by, while the machine is measured.
MACHINE = Setup(RAMJET, "machine")

# Without these it refuses sends as busy, under deep windows or 10,000 connections.
_PATIENT = {
    "serverSocketBacklog": "4096",
    "sendThreadPoolQueueCapacity": "20000",
    "waitTimeMillsInSendQueue": "5000",
}
UNSYNCED = Setup(APACHE, "unsynced", {"enablePropertyFilter": "true", **_PATIENT})
SYNC_FLUSH = Setup(APACHE, "sync-flush", {"flushDiskType": "SYNC_FLUSH", **_PATIENT})
APACHE_SIGNED = Setup(APACHE, "signed", _PATIENT, accounts=True)
APACHE_TIMERS = Setup(APACHE, "timers", _PATIENT)
APACHE_COLD = Setup(APACHE, "cold", _PATIENT, heap="1g")
PAIR = Setup(APACHE_PAIR, "unsynced", _PATIENT)

APACHE_KAFKA = Setup(
    KAFKA,
    "unsynced",
    {
        # Like Ramjet's, its store is capped: here at about 1 GiB for each topic.
        "log.segment.bytes": str(128 << 20),
        "log.retention.bytes": str(128 << 20),
        "log.retention.check.interval.ms": "5000",
        "log.segment.delete.delay.ms": "0",
        "message.max.bytes": str(5 << 20),
        "socket.listen.backlog.size": "4096",
    },
)
RABBITMQ_STOMP = Setup(RABBITMQ, "stomp", {"stomp.max_frame_size": str(5 << 20)})
RABBITMQ_IDLE = Setup(RABBITMQ, "idle")
NATS_UNSYNCED = Setup(NATS, "unsynced")
NATS_SYNCED = Setup(NATS, "synced", {"sync_interval": "always"})

# After many gigabytes of sends, a JVM reads up to a half more slowly than from a fresh start.
RAMJET_READS = replace(RECYCLED, name="reads")
APACHE_READS = replace(UNSYNCED, name="reads")
RAMJET_FETCHES = replace(RAMJET_KAFKA, name="fetches")
KAFKA_FETCHES = replace(APACHE_KAFKA, name="fetches")
