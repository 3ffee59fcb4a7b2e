"""Kafka's framing, Metadata, Produce, Fetch and ListOffsets: every version, and bad input."""

import gzip
import struct

import pytest

from support import kafka_wire
from support.kafka_wire import (
    API_VERSIONS,
    EARLIEST,
    FETCH,
    INIT_PRODUCER_ID,
    LATEST,
    PRODUCE,
    Api,
    KafkaWire,
    Record,
    batch,
    decode_batches,
    encode_records,
    only_partition,
)
from support.stage import unique

pytestmark = pytest.mark.ramjet_only("Apache RocketMQ does not speak Kafka's protocol")

CORRUPT, UNKNOWN_TOPIC, TOO_LARGE, INVALID_TOPIC, INVALID_ACKS = 2, 3, 10, 17, 21
NOT_AUTHORIZED, UNSUPPORTED_VERSION, NO_TRANSACTIONS, BAD_CODEC, INVALID_RECORD = 29, 35, 53, 76, 87


@pytest.fixture
def kafka(stage):
    with KafkaWire(stage.broker) as connection:
        yield connection


def versions(kafka, api):
    (found,) = (each for each in kafka.call(API_VERSIONS, {}).apis if each.key == api.key)
    return range(found.min, found.max + 1)


def test_a_version_from_the_future_is_told_which_to_use(kafka):
    response = kafka.call(API_VERSIONS, {}, 99, answered_in=0)
    assert response.error == UNSUPPORTED_VERSION
    assert [vars(each) for each in response.apis] == [{"key": 18, "min": 0, "max": 3}]
    assert [kafka.call(API_VERSIONS, {}, version).error for version in range(4)] == [0] * 4


def test_every_advertised_version_works(stage, kafka, topic):
    for version in versions(kafka, kafka_wire.METADATA):
        response = kafka.metadata([topic], version)
        (broker,) = response.brokers
        assert (broker.host, broker.port) == stage.broker.kafka
        leaders = [
            (each.index, each.leader, each.in_sync) for each in response.topics[0].partitions
        ]
        assert leaders == [(index, broker.id, [broker.id]) for index in range(4)]
    sent = [Record(b"%d" % n, time=1000 + n, offset=n - 3) for n in versions(kafka, PRODUCE)[3:]]
    for record in sent:
        part = kafka.produce(topic, batch([record]), version=record.offset + 3)
        assert (part.error, part.offset) == (0, record.offset)
    for version in versions(kafka, FETCH):
        part = kafka.fetch(topic, version=version)
        assert (part.end, part.stable, decode_batches(part.records)) == (len(sent), len(sent), sent)
    for version in versions(kafka, kafka_wire.LIST_OFFSETS):
        found = [kafka.offset_at(topic, time, 0, version) for time in (EARLIEST, LATEST, 1005)]
        assert [(each.offset, each.time) for each in found] == [(0, -1), (len(sent), -1), (2, 1005)]
    wanted = versions(kafka, INIT_PRODUCER_ID)
    ids = {kafka.call(INIT_PRODUCER_ID, {"transaction": None}, each).id for each in wanted}
    assert len(ids) == len(wanted) and min(ids) >= 0


def test_metadata_creates_a_topic_only_when_asked_to(kafka, topic):
    def errors(names, **options):
        return [each.error for each in kafka.metadata(names, **options).topics]

    name = unique("orders.eu")
    assert errors([name]) == [UNKNOWN_TOPIC]
    assert kafka.produce(name, batch([b"x"])).error == UNKNOWN_TOPIC
    bad = ["", ".", "..", "a b", "a|b", "%RETRY%g", "x" * 128, "TBW102", "rmq_sys_x"]
    assert errors([name, *bad], create=True) == [0] + [INVALID_TOPIC] * len(bad)
    assert errors([unique("many") for _ in range(100)], create=True) == [0] * 100
    assert errors([]) == []
    for listing in kafka.metadata(None), kafka.metadata([], 0):
        assert {name, topic} <= {each.name for each in listing.topics}


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


GOOD = batch([b"a", b"b"])
ONE = encode_records([Record(b"a")])
BAD_BATCHES = {
    "checksum": (flipped(GOOD, len(GOOD) - 2), CORRUPT),
    "cut short": (GOOD[:-1], CORRUPT),
    "later format": (flipped(GOOD, 16), CORRUPT),
    "old format": (GOOD[:16] + b"\1" + GOOD[17:], INVALID_RECORD),
    "null": (None, INVALID_RECORD),
    "two batches": (GOOD * 2, INVALID_RECORD),
    "base offset": (flipped(GOOD, 7), INVALID_RECORD),
    "missing record": (batch([b"a", b"b"], packed=ONE), INVALID_RECORD),
    "extra record": (batch([b"a"], packed=ONE * 2), INVALID_RECORD),
    "repeated delta": (batch([b"a", b"b"], packed=ONE * 2), INVALID_RECORD),
    "null header name": (batch([Record(b"a", headers=((None, b"v"),))]), INVALID_RECORD),
    "transactional": (batch([b"a"], attributes=0x10), INVALID_RECORD),
    "control": (batch([b"a"], attributes=0x20), INVALID_RECORD),
    "negative sequence": (batch([b"a"], producer=(1, 0, -1)), INVALID_RECORD),
    "unknown codec": (batch([b"a"], attributes=5), BAD_CODEC),
    **{
        f"not codec {n}": (batch([b"a"], attributes=n, packed=ONE), INVALID_RECORD)
        for n in (1, 3, 4)
    },
}


def test_a_bad_batch_gets_its_error_and_nothing_of_it_is_stored(kafka, topic):
    inflated = gzip.compress(bytes(17 << 20))
    oversized = GOOD[:8] + struct.pack(">i", 5 << 20) + GOOD[12:].ljust(5 << 20)
    cases = BAD_BATCHES | {
        "inflates too far": (batch([b"a"], attributes=1, packed=inflated), TOO_LARGE),
        "record too large": (batch([bytes(5 << 20)], attributes=1), TOO_LARGE),
        "oversized": (oversized, TOO_LARGE),
    }
    got = {name: kafka.produce(topic, records) for name, (records, _) in cases.items()}
    assert {name: part.error for name, part in got.items()} == {n: c[1] for n, c in cases.items()}
    assert all(part.message and part.offset == -1 for part in got.values())
    zstd = batch([b"a"], attributes=4, packed=kafka_wire.zstd(ONE))
    assert kafka.produce(topic, zstd, version=6).error == BAD_CODEC
    assert kafka.produce(topic, zstd).offset == 0


def test_partitions_of_one_request_fail_apart(kafka, wire, topic):
    closed = unique("closed")
    wire.create_topic(closed, 1, perm=4)
    sent = [(0, GOOD), (1, GOOD[:-1]), (4, GOOD), (-1, GOOD), (0, GOOD)]
    topics = [
        {"name": topic, "partitions": [{"index": n, "records": data} for n, data in sent]},
        *kafka_wire.on_partition(closed, index=0, records=GOOD),
    ]
    response = kafka.call(PRODUCE, kafka_wire.produce(topic, None, topics=topics))
    assert [[(p.error, p.offset) for p in each.partitions] for each in response.topics] == [
        [(0, 0), (CORRUPT, -1), (UNKNOWN_TOPIC, -1), (UNKNOWN_TOPIC, -1), (0, 2)],
        [(NOT_AUTHORIZED, -1)],
    ]


def test_each_acks_mode(kafka, topic):
    def send(records, **fields):
        kafka.send(PRODUCE, kafka_wire.produce(topic, records, **fields))

    for acks in 0, 1, 0, -1, 2, 0:
        send(GOOD, acks=acks)
    parts = [only_partition(kafka.receive()) for _ in range(3)]
    assert [(each.error, each.offset) for each in parts] == [(0, 2), (0, 6), (INVALID_ACKS, -1)]
    assert kafka.offset_at(topic, LATEST).offset == 10
    send(GOOD[:-1], acks=0)
    assert kafka.is_closed()


def test_transactions_are_refused(kafka, topic):
    assert kafka.call(INIT_PRODUCER_ID, {"transaction": "t"}).error == NO_TRANSACTIONS
    response = kafka.call(PRODUCE, kafka_wire.produce(topic, GOOD, transaction="t"))
    assert only_partition(response).error == NO_TRANSACTIONS


def test_a_wrong_latest_time_is_corrected(kafka, topic):
    records = [Record(b"a", time=5), Record(b"b", time=9, offset=1)]
    understated = batch([records[0]] * 2, packed=encode_records(records))
    assert kafka.produce(topic, understated).error == 0
    assert kafka.offset_at(topic, 9).offset == 1
    assert kafka.records(topic) == records


def test_one_poll_waits_for_several_topics(kafka, wire, topic):
    other = unique("other")
    wire.create_topic(other, 1)
    topics = kafka_wire.fetch(topic)["topics"] + kafka_wire.fetch(other)["topics"]
    kafka.send(FETCH, kafka_wire.fetch(topic, topics=topics, wait=60000))
    kafka.send(API_VERSIONS, {})
    wire.max_offset(other)
    wire.store(other, b"news")
    found = [decode_batches(each.partitions[0].records) for each in kafka.receive().topics]
    assert [[record.value for record in records] for records in found] == [[], [b"news"]]
    assert kafka.receive().error == 0


def test_what_cannot_be_served_closes_the_connection_and_is_logged(stage):
    def closes(api, version=None, edit=bytes):
        with KafkaWire(stage.broker, client="old-client") as kafka:
            kafka.socket.sendall(edit(kafka.frame(api, {}, version)))
            return kafka.is_closed()

    assert closes(PRODUCE, 2)
    assert closes(Api(999, 0, 9, "", ""))
    assert closes(FETCH._replace(request="replica:i32"))
    assert closes(FETCH, edit=lambda frame: b"\x7f" + frame[1:])
    assert closes(FETCH, edit=lambda frame: bytes(4))
    assert (
        '(Kafka client "old-client") on PRODUCE (key 0) version 2' in stage.broker.process.stderr()
    )
