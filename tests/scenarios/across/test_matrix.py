"""What a real client of one protocol writes, with every codec, those of the others read."""

import itertools
from functools import partial

import pytest

from support.concurrent import CONCURRENT
from support.protocols import PROTOCOLS, Kafka, Note, RocketMq, Stomp
from support.stage import unique
from support.waiting import now_ms
from support.wire import Wire

pytestmark = [*CONCURRENT, pytest.mark.ramjet_only("each of Apache's brokers has one protocol")]


def notes_for(writer, codec):
    notes = [
        Note(f"{codec} ".encode() * 2000, "order-17", "paid", {"colour": "grün", "size": "3"}),
        Note(bytes(range(256)) * 20, "schlüssel"),
        Note(b"bare"),
        *([Note(None, "gone", "deleted")] if writer.writes_null else []),
    ]
    for age_ms, note in enumerate(notes if writer.writes_time else ()):
        note.time_ms = now_ms() - 60_000 - age_ms
    return notes


def exchange(stage, make_writer, make_reader):
    topic = unique("across.protocols")
    with Wire(stage.broker) as wire:
        wire.create_topic(topic.replace(".", "|"), 1)
    writer, began_ms, written = make_writer(stage, topic), now_ms(), []
    for codec in writer.codecs:
        writer.write(notes := notes_for(writer, codec), codec)
        written += notes
    reader = make_reader(stage, topic)
    for sent, got in zip(written, reader.read(len(written)), strict=True):
        # Brokers and clients add headers of their own.
        got.headers = {name: got.headers.get(name) for name in sent.headers}
        assert got == sent
        if sent.time_ms and reader.reads_time:
            assert got.time_ms == sent.time_ms
        else:
            assert began_ms <= got.time_ms <= now_ms()


@pytest.mark.parametrize(("writer", "reader"), list(itertools.permutations(PROTOCOLS, 2)))
def test_one_protocol_reads_what_another_wrote(stage, writer, reader):
    exchange(stage, PROTOCOLS[writer], PROTOCOLS[reader])


@pytest.mark.parametrize("other", ["kafka", "rocketmq"])
def test_a_stomp_queue_is_read_and_written_by_the_others(stage, other):
    queue = partial(Stomp, kind="queue")
    exchange(stage, PROTOCOLS[other], queue)
    exchange(stage, queue, PROTOCOLS[other])


@pytest.mark.long_on("five-threads")
@pytest.mark.parametrize("client", ["kcat", "franz-go", "kafkajs", "sarama-default"])
def test_every_kafka_client_reads_converted_messages(stage, client):
    exchange(stage, RocketMq, lambda *place: Kafka(*place, client))


@pytest.mark.long_on("five-threads")
@pytest.mark.parametrize("client", ["java-4.9.8", "go"])
def test_every_rocketmq_client_reads_converted_records(stage, client):
    exchange(
        stage, lambda *place: Kafka(*place, "franz-go"), lambda *place: RocketMq(*place, client)
    )
