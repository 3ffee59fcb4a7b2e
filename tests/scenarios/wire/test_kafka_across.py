"""What one of Kafka and RocketMQ writes, the other reads."""

import zlib

import pytest

from harness.records import decode_records
from support import kafka_wire, requests
from support.kafka_wire import CODECS, KafkaWire, Record, batch, encode_records
from support.pop import Popper, bodies
from support.stage import unique
from support.wire import ok

pytestmark = pytest.mark.ramjet_only("Apache RocketMQ does not speak Kafka's protocol")


@pytest.fixture
def kafka(stage):
    with KafkaWire(stage.broker) as connection:
        yield connection


def test_rocketmq_reads_batches_of_every_codec(kafka, wire, topic):
    expected = []
    for name, (number, pack) in CODECS.items():
        records = [Record(f"{name} {n}".encode(), b"key", time=100 + n) for n in range(3)]
        packed = pack(encode_records(records))
        assert kafka.produce(topic, batch(records, attributes=number, packed=packed)).error == 0
        expected += [(each.value, each.time, {"KEYS": "key"}) for each in records]
    assert [(each.body, each.born_ms, each.properties) for each in wire.records(topic)] == expected


def test_kafka_reads_bodies_of_every_codec(kafka, wire, topic):
    body = b"plain " * 1000
    packers = {0: bytes, 1: zlib.compress, 0x301: zlib.compress}
    for flag, pack in (packers | {0x101: kafka_wire.lz4, 0x201: kafka_wire.zstd}).items():
        wire.store(topic, pack(body), sysFlag=flag)
    wire.store(topic, b"not zlib", sysFlag=1)
    *sound, broken = kafka.records(topic)
    assert [each.value for each in sound] == [body] * 5
    assert (broken.value, dict(broken.headers)[b"rocketmq-compressed"]) == (b"not zlib", b"true")


def test_a_message_becomes_a_record(kafka, wire, topic):
    properties = {"UNIQ_KEY": "ID", "KEYS": "a b", "TAGS": "t", "WAIT": "true", "größe": "3"}
    wire.store(topic, b"full", properties | {"rocketmq-tag": "forged"})
    wire.store(topic, b"bare", {"UNIQ_KEY": "ID2"})
    full, bare = wire.records(topic)
    headers = (b"rocketmq-id", b"ID"), (b"rocketmq-tag", b"t"), ("größe".encode(), b"3")
    assert kafka.records(topic) == [
        Record(b"full", b"a b", headers, full.stored_ms, 0),
        Record(b"bare", None, ((b"rocketmq-id", b"ID2"),), bare.stored_ms, 1),
    ]


def test_a_record_becomes_a_message_and_no_header_acts_as_a_system_property(kafka, wire, topic):
    def with_headers(*headers):
        return Record(b"v", headers=headers)

    cases = [
        (Record(None), {"KAFKA_NULL_VALUE": "true"}),
        (Record(b""), {}),
        (Record(b"v", b"\xff\1a"), {"KAFKA_KEY": "=%FF%01a"}),
        (Record(b"v", b""), {"KAFKA_KEY": "="}),
        (
            with_headers((b"a", b"1"), (b"a", b"2"), (b"rocketmq-tag", b"t")),
            {"a": "2", "TAGS": "t"},
        ),
        (
            with_headers((b"DELAY", b"3"), (b"TAGS", b"t"), (b"TIMER_DELAY_MS", b"9")),
            {"KAFKA_HEADERS": "DELAY=3&TAGS=t&TIMER_DELAY_MS=9"},
        ),
        (
            with_headers((b"x", b"y\2DELAY\0013"), (b"null", None), (b"empty", b"")),
            {"KAFKA_HEADERS": "x=y%02DELAY%013&null&empty="},
        ),
        (with_headers((b"KAFKA_NULL_VALUE", b"true")), {"KAFKA_HEADERS": "KAFKA_NULL_VALUE=true"}),
        (with_headers((b"big", b"x" * 40000), (b"b", b"1")), {"b": "1", "KAFKA_TRUNCATED": "true"}),
    ]
    sent = [record._replace(offset=n) for n, (record, _) in enumerate(cases)]
    assert kafka.produce(topic, batch(sent)).error == 0
    found = [(each.body, each.properties) for each in wire.records(topic)]
    assert found == [(record.value or b"", properties) for record, properties in cases]
    assert kafka.records(topic) == sent


def test_a_dot_in_a_name_is_a_bar_to_rocketmq(kafka, wire):
    name = unique("eu.orders")
    assert kafka.metadata([name], create=True).topics[0].error == 0
    wire.store(name.replace(".", "|"), b"first")
    assert kafka.produce(name, batch([b"second"])).offset == 1
    assert wire.bodies(name.replace(".", "|")) == [b"first", b"second"]


def test_records_of_a_batch_are_popped_and_redelivered_one_by_one(kafka, wire, topic, group):
    kafka.produce(topic, batch([b"0", b"1", b"2", b"3"], attributes=1))
    popper = Popper(wire, topic, group)
    loans = popper.receive(3, maxMsgNums=3)
    popper.settle([loans[0], loans[2]])
    assert bodies(loans + popper.take()) == [b"0", b"1", b"2", b"3"]
    popper.renew(loans[1], 10)
    (again,) = popper.receive(1)
    assert (again.body, again.record.retries) == (b"1", 1)


def test_a_record_is_sent_back_alone_and_keeps_its_id(kafka, wire, topic, group):
    kafka.produce(topic, batch([Record(b"0"), Record(None, b"key", ((b"h", b"1"),))], attributes=1))
    _, failed = wire.records(topic)
    viewed = ok(wire.call(requests.command(33, {"offset": failed.log_offset})))
    assert decode_records(viewed.body) == [failed]
    ok(wire.call(requests.send_back(topic, group, failed.log_offset, delayLevel=-1)))
    (dead,) = wire.wait_for_records(f"%DLQ%{group}", 1)
    origin = {"UNIQ_KEY": failed.offset_id, "RETRY_TOPIC": topic}
    assert dead.properties.items() >= (failed.properties | origin).items()
