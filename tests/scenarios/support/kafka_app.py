"""An application on one of Kafka's real clients, as a scenario sees it.

Drivers (see driver.py) have four operations. Bytes travel in base64, and null stays null.

    produce   sends `records` with a new producer, and gives [partition, offset] for each
    consumer  starts a member of `group`, which reads from the start of what has no offset
    take      gives that member's events since the last call: a `record`, or partitions that were
              `assigned` or `revoked`
    close     ends that member
"""

import base64
from dataclasses import dataclass

import pytest

from support.kafka_wire import KafkaWire
from support.kcat import Kcat
from support.stage import unique
from support.waiting import eventually
from support.wire import Wire

JAVA_4, JAVA_3 = "kafka-java-4.4.0", "kafka-java-3.9.1"
CLIENTS = [JAVA_4, JAVA_3, "kcat", "franz-go", "kafkajs", "sarama-default"]
CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
PARTITIONS = 4


def each_client(clients=CLIENTS):
    """Parametrizes `client`. Without --long, only Java 4 runs on more than one broker."""
    slow = pytest.mark.long_on("apache", "five-threads")
    return pytest.mark.parametrize(
        "client", [pytest.param(each, marks=[] if each == JAVA_4 else slow) for each in clients]
    )


def codecs_of(client):
    return ["none", "gzip"] if client == "kafkajs" else CODECS


def _encode(data):
    return None if data is None else base64.b64encode(data).decode()


def _decode(text):
    return None if text is None else base64.b64decode(text)


@dataclass(frozen=True)
class Record:
    value: bytes | None
    key: bytes | None = None
    headers: tuple[tuple[str, bytes | None], ...] = ()
    time: int | None = None
    partition: int | None = None
    offset: int = 0

    def to_json(self):
        headers = [[name, _encode(value)] for name, value in self.headers]
        coded = {"key": _encode(self.key), "value": _encode(self.value), "headers": headers}
        return {**vars(self), **coded}

    @classmethod
    def from_json(cls, members):
        headers = tuple((name, _decode(value)) for name, value in members["headers"] or ())
        plain = {name: _decode(members[name]) for name in ("key", "value")}
        return cls(**{**members, **plain, "headers": headers})


def spread(count, stem="r"):
    """Numbered records, dealt to the partitions in turn."""
    return [Record(f"{stem}{n:04}".encode(), partition=n % PARTITIONS) for n in range(count)]


def values(records):
    return sorted(each.value for each in records)


class KafkaApp:
    """Has a topic name and a group name of its own. `options` go with every operation."""

    def __init__(self, stage, client, broker=None, **options):
        self.stage = stage
        self.broker = broker or stage.kafka_broker
        self.topic = unique("topic")
        self.group = unique("group")
        self.options = options
        if client == "kcat":
            self.session = Kcat(self.broker.directory)
        elif client.startswith("sarama-"):
            self.options["sarama"] = client.removeprefix("sarama-")
            self.session = stage.drivers.session("franz-go")
        else:
            self.session = stage.drivers.session(client)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.session.close()

    def _call(self, op, **arguments):
        place = {"broker": str(self.broker.kafka), "topic": self.topic}
        return self.session.call(op, **{**place, **self.options, **arguments})

    def create_topic(self):
        """Makes the topic, with PARTITIONS, without the client's help."""
        if not self.stage.is_apache:
            with Wire(self.broker) as wire:
                wire.create_topic(self.topic.replace(".", "|"), PARTITIONS)
            return
        with KafkaWire(self.broker) as wire:
            wire.metadata([self.topic], create=True)
            eventually(
                lambda: all(wire.fetch(self.topic, 0, n).error == 0 for n in range(PARTITIONS)),
                "the topic",
            )

    def produce(self, records, **options):
        """Returns (partition, offset) pairs. The option is `codec`."""
        places = self._call("produce", records=[each.to_json() for each in records], **options)
        return [tuple(each) for each in places]

    def consumer(self, **options):
        """The options are `group`, `cooperative`, and `instance` for a static member."""
        name = unique("member")
        self._call("consumer", name=name, **{"group": self.group, **options})
        return Member(self.session, name)


class Member:
    def __init__(self, session, name):
        self.received = []
        self.partitions = set()
        self.revoked = []
        """Every partition that was ever taken from it."""
        self._session = session
        self._name = name

    def take(self):
        for event in self._session.call("take", name=self._name) or ():
            if "record" in event:
                self.received.append(Record.from_json(event["record"]))
            self.partitions |= set(event.get("assigned") or ())
            self.partitions -= set(event.get("revoked") or ())
            self.revoked += event.get("revoked") or ()
        return self

    def receive(self, count):
        """Waits for `count` records in all, and fails if there are more."""
        eventually(
            lambda: len(self.take().received) >= count,
            lambda: f"{count} records; there are {len(self.received)}",
        )
        assert len(self.received) == count
        return list(self.received)

    def close(self):
        self._session.call("close", name=self._name)


def wait_for_shares(*members):
    """Waits until the members hold equal shares of the partitions."""

    def settled():
        shares = [member.take().partitions for member in members]
        return len(set().union(*shares)) == PARTITIONS and all(
            len(share) == PARTITIONS // len(members) for share in shares
        )

    eventually(settled, lambda: f"equal shares; there are {[m.partitions for m in members]}")
