"""Each protocol's real client behind one face, for tests that write in one and read in another.

A further protocol is a class with the members of `Kafka`, and an entry in PROTOCOLS.
"""

from dataclasses import dataclass, field

from support.app import App, Message
from support.kafka_app import CODECS, JAVA_4, KafkaApp, Record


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


PROTOCOLS = {"kafka": Kafka, "rocketmq": RocketMq}
