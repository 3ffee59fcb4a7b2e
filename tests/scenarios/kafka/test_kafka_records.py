"""Producing and consuming, on each client's default settings."""

import random
from dataclasses import replace

import pytest

from support.concurrent import CONCURRENT
from support.driver import ClientError
from support.kafka_app import (
    CLIENTS,
    JAVA_3,
    JAVA_4,
    PARTITIONS,
    KafkaApp,
    Record,
    codecs_of,
    each_client,
    spread,
    values,
)
from support.kafka_wire import KafkaWire
from support.waiting import eventually, now_ms

pytestmark = CONCURRENT

SARAMA = [f"sarama-{release}" for release in ("0.11.0.0", "1.1.0", "2.3.0", "2.8.0", "3.6.0")]


@each_client([*CLIENTS, *SARAMA])
def test_records_come_back_in_order_where_they_were_acknowledged(stage, client):
    with KafkaApp(stage, client) as app:
        app.create_topic()
        sent = [Record(b"%d" % n, key=b"k%d" % (n % 50)) for n in range(2000)]
        places = app.produce(sent[:1000]) + app.produce(sent[1000:])
        got = app.consumer().receive(len(sent))
    assert values(got) == values(sent)
    assert set(places) <= {(each.partition, each.offset) for each in got}
    assert len(places) == (2 * PARTITIONS if client == "kafkajs" else len(sent))
    assert len({(each.key, each.partition) for each in got}) == 50
    for partition in range(PARTITIONS):
        held = [each for each in got if each.partition == partition]
        assert [each.offset for each in held] == list(range(len(held)))
        assert held == sorted(held, key=lambda each: int(each.value))


@each_client()
def test_every_part_of_a_record_survives_every_codec(stage, client):
    began = now_ms()
    headers = ("größe", b"3"), ("raw", b"\xff\x01"), ("twice", b"1"), ("twice", b"2")
    samples = [
        Record(b"plain " * 500, b"key", headers, began - 5000),
        Record(bytes(range(256)) * 8, b"\x00\xfe", headers, began - 9000),
        Record(None, b"tombstone", headers, began),
    ]
    codecs = codecs_of(client)
    with KafkaApp(stage, client) as app:
        app.create_topic()
        for codec in codecs:
            app.produce([replace(each, partition=0) for each in samples], codec=codec)
        got = app.consumer().receive(len(samples) * len(codecs))
        with KafkaWire(app.broker) as wire:
            stored = [wire.fetch(app.topic, n * len(samples)).records for n in range(len(codecs))]
    assert [batch[22] & 7 for batch in stored] == list(range(len(codecs)))
    for offset, (each, sample) in enumerate(zip(got, samples * len(codecs), strict=True)):
        time = each.time if client == "kcat" and began <= each.time <= now_ms() else sample.time
        assert each == replace(sample, time=time, partition=0, offset=offset)


@each_client()
def test_a_waiting_consumer_gets_new_records_of_any_size(stage, client):
    with KafkaApp(stage, client) as app:
        app.create_topic()
        member = app.consumer()
        app.produce(spread(PARTITIONS))
        member.receive(PARTITIONS)
        large = [Record(random.Random(n).randbytes(900_000), partition=0) for n in range(3)]
        for record in large:
            app.produce([record])
        got = member.receive(PARTITIONS + len(large))[PARTITIONS:]
    assert [each.value for each in got] == [each.value for each in large]


@pytest.mark.ramjet_only("Apache Kafka can take longer over it than some clients retry")
# franz-go does not ask for that by default.
@each_client([client for client in CLIENTS if client != "franz-go"])
def test_the_first_record_creates_its_topic(stage, client):
    with KafkaApp(stage, client) as app:
        app.topic += ".with.dots"
        app.produce([Record(b"first")])
        assert values(app.consumer().receive(1)) == [b"first"]


@each_client([JAVA_4, JAVA_3, "franz-go"])
def test_producers_are_idempotent_by_default(stage, client):
    with KafkaApp(stage, client) as app, KafkaWire(app.broker) as wire:
        app.create_topic()
        app.produce([Record(b"once", partition=0)])
        stored = wire.fetch(app.topic).records
        assert int.from_bytes(stored[43:51], signed=True) >= 0
        assert wire.produce(app.topic, stored).offset == 0
        assert wire.fetch(app.topic).end == 1


@pytest.mark.ramjet_only("Apache Kafka's log does not name the client")
@each_client(["sarama-0.10.2.0"])
def test_a_version_that_is_too_old_is_logged_with_the_client_and_the_api(stage, client):
    with KafkaApp(stage, client) as app:
        app.create_topic()
        with pytest.raises(ClientError):
            app.produce([Record(b"format 1")])
        eventually(
            lambda: any(
                "sarama" in line and "PRODUCE" in line
                for line in app.broker.process.stderr().splitlines()
            ),
            "the line in the log",
        )
