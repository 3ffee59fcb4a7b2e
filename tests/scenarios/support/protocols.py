"""Each protocol's real client behind one face, for tests that write in one and read in another.

A further protocol is a class with the members of `Kafka`, and an entry in PROTOCOLS.
"""

from contextlib import closing
from dataclasses import dataclass, field

from support.app import App, Message
from support.kafka_app import CODECS, JAVA_4, KafkaApp, Record
from support.stomp_client import StompClient


@dataclass
class Note:
    """What all protocols can say of a message."""

    body: bytes | None
    key: str | None = None
    tag: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    time_ms: int | None = field(default=None, compare=False)


class Kafka:
    codecs = CODECS
    writes_null = True
    writes_time = True
    reads_time = True
    """Whether a reader gets the writer's time, rather than when the message was stored."""

    def __init__(self, stage, topic, client=JAVA_4):
        self._open = lambda: KafkaApp(stage, client)
        self._topic = topic

    def write(self, notes, codec):
        """To queue 0, in order."""
        with self._open() as app:
            app.topic = self._topic
            app.produce([self._record(note) for note in notes], codec=codec)

    def read(self, count):
        """All that the topic has, from its start."""
        with self._open() as app:
            app.topic = self._topic
            return [self._note(record) for record in app.consumer().receive(count)]

    @staticmethod
    def _record(note):
        named = note.headers | ({"rocketmq-tag": note.tag} if note.tag else {})
        headers = tuple((name, value.encode()) for name, value in named.items())
        return Record(note.body, note.key and note.key.encode(), headers, note.time_ms, 0)

    @staticmethod
    def _note(record):
        headers = {name: value.decode() for name, value in record.headers}
        tag = headers.pop("rocketmq-tag", None)
        return Note(record.value, record.key and record.key.decode(), tag, headers, record.time)


class RocketMq:
    codecs = ("ZLIB", "LZ4", "ZSTD")
    """Of the Java client, which compresses bodies from 4 KiB."""
    writes_null = False
    writes_time = False
    reads_time = True

    def __init__(self, stage, topic, client="java-5.5.1"):
        self._open = lambda: App(stage, client)
        self._topic = topic.replace(".", "|")

    def write(self, notes, codec):
        with self._open() as app:
            app.topic = self._topic
            producer = app.start("producer", group=app.group, codec=codec)
            app.send([self._message(note) for note in notes], producer=producer)

    def read(self, count):
        with self._open() as app:
            app.topic = self._topic
            deliveries = app.pull_consumer().receive(count)
            return [self._note(each) for each in sorted(deliveries, key=lambda each: each.offset)]

    @staticmethod
    def _message(note):
        keys = [note.key] if note.key else []
        return Message(note.body, 0, note.tag or "", keys, properties=note.headers)

    @staticmethod
    def _note(delivery):
        headers = dict(delivery.properties)
        body = None if headers.pop("KAFKA_NULL_VALUE", None) else delivery.body
        key, tag = headers.pop("KEYS", None), headers.pop("TAGS", None)
        return Note(body, key, tag, headers, delivery.born_ms)


class Stomp:
    codecs = ("none",)
    writes_null = False
    writes_time = False
    reads_time = False

    def __init__(self, stage, topic, kind="topic"):
        self._open = lambda: closing(StompClient(stage.broker))
        self._destination = f"/{kind}/{topic}"
        self._start = {"x-stream-offset": "first"} if kind == "topic" else {}

    def write(self, notes, _codec):
        with self._open() as client:
            for note in notes:
                named = {"rocketmq-keys": note.key, "rocketmq-tag": note.tag} | note.headers
                headers = {name: value for name, value in named.items() if value}
                client.send(self._destination, note.body, headers=headers)

    def read(self, count):
        with self._open() as client:
            client.subscribe(self._destination, headers=self._start)
            return [self._note(client.next_message()) for _ in range(count)]

    @staticmethod
    def _note(message):
        headers = dict(message.headers)
        body = None if headers.pop("KAFKA_NULL_VALUE", None) else message.body
        key, tag = headers.pop("rocketmq-keys", None), headers.pop("rocketmq-tag", None)
        return Note(body, key, tag, headers, int(headers["x-stream-time"]))


PROTOCOLS = {"kafka": Kafka, "rocketmq": RocketMq, "stomp": Stomp}
