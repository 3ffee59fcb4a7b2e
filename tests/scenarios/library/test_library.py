"""libramjet, on its own and beside the Java client."""

import base64
import random
import subprocess
from collections import Counter

import pytest

from clients import test_consuming, test_groups, test_redelivery, test_sending, test_topics
from support import requests
from support.app import App, Message, numbered, spread, texts
from support.concurrent import CONCURRENT
from support.driver import ClientError
from support.library import CApp, built
from support.stage import unique
from support.waiting import PATIENCE_SECONDS, eventually, next_millisecond
from support.wire import ok

pytestmark = CONCURRENT

JAVA = "java-5.5.1"
COMPRESSED, CODECS = 0x1, {"lz4": 0x100, "zstd": 0x200, "zlib": 0x300}
TEXT = b"".join(b"line %d\n" % number for number in range(30000))


def fill(app, queues, each):
    """Returns the bodies of each queue, once all can be read."""
    app.create_topic(queues)
    bodies = numbered(queues * each)
    app.send(spread(bodies, queues))
    for queue in range(queues):
        app.wire.wait_until_readable(app.topic, each, queue)
    return [bodies[queue::queues] for queue in range(queues)]


@pytest.mark.parametrize(
    "scenario",
    [
        test_sending.test_sync_sends_take_consecutive_offsets_in_each_queue,
        test_sending.test_async_sends_each_get_their_own_reply,
        test_sending.test_oneway_sends_are_stored,
        test_topics.test_a_first_send_creates_the_topic,
        test_consuming.test_a_push_consumer_reads_the_backlog_then_follows_and_commits,
        test_consuming.test_a_pull_consumer_polls_each_queue_in_order_and_commits,
        test_consuming.test_each_group_gets_the_tags_that_it_asked_for,
        test_consuming.test_a_consumer_started_before_its_topic_gets_the_first_message,
        test_groups.test_queues_are_shared_out_again_as_members_join_and_leave,
        test_redelivery.test_a_failed_message_is_retried_until_it_succeeds_or_is_a_dead_letter,
        test_redelivery.test_a_listener_can_give_up_on_a_message_at_once,
    ],
    ids=lambda scenario: scenario.__name__.removeprefix("test_"),
)
def test_as_on_the_other_clients(stage, scenario):
    with CApp(stage) as app:
        scenario(app)


def test_messages_cross_between_java_and_c_whole(stage):
    properties = {"quoted": '"a\\b"\n\t{}', "ключ": "值 \U0001f680"}
    message = Message(bytes(range(256)), 0, "paid", ["order-1", "user-2"], -7, 0, properties)
    with App(stage, JAVA) as java, CApp(stage, beside=java) as c:
        c.create_topic(1)
        receipts = c.send([message]) + java.send([message])
        for app in java, c:
            got = app.push_consumer(group=unique("group")).receive(2)
            for each, receipt in zip(sorted(got, key=lambda m: m.offset), receipts, strict=True):
                assert (each.body, each.flag) == (message.body, -7)
                assert (each.offset, each.offset_id) == (receipt.offset, receipt.offset_id)
                labels = {"TAGS": "paid", "KEYS": "order-1 user-2", "UNIQ_KEY": receipt.unique_key}
                assert each.properties.items() >= {**properties, **labels}.items()


def test_java_inflates_each_compression_and_c_inflates_javas(stage):
    noise = random.Random(1).randbytes(5000)
    with App(stage, JAVA) as java, CApp(stage, beside=java) as c:
        c.create_topic(1)
        for codec in CODECS:
            c.send([TEXT, "short", noise], producer=c.start("producer", compression=codec))
        for codec in CODECS:
            java.send([TEXT], producer=java.start("producer", group=unique("p"), codec=codec))
        records = c.wire.wait_for_records(c.topic, 12)
        flags = [COMPRESSED | codec for codec in CODECS.values()]
        assert [each.sys_flag for each in records] == [
            *(each for flag in flags for each in (flag, 0, 0)),
            *flags,
        ]
        for app in java, c:
            got = app.push_consumer(group=unique("group")).receive(12)
            got.sort(key=lambda each: each.offset)
            assert [each.body for each in got] == [TEXT, b"short", noise] * 3 + [TEXT] * 3


def test_a_body_that_only_claims_to_be_compressed_is_delivered_as_stored(stage):
    with CApp(stage) as app:
        app.create_topic(1)
        app.wire.store(app.topic, b"not zlib", sysFlag=COMPRESSED)
        reader = app.reader()
        assert texts(reader.receive(1)) == ["not zlib"]
        app.wait_to_see(reader.name, "undecodable")


@pytest.mark.parametrize("mode", ["batch", "async_batch"])
def test_a_batch_is_stored_together_and_in_order(stage, mode):
    with CApp(stage) as app:
        app.create_topic(2)
        batch = [Message(body, 1, f"tag-{body}", flag=n) for n, body in enumerate(numbered(50))]
        (receipt,) = app.send(batch, mode)
        got = app.reader().receive(50)
        assert [(each.queue, each.text, each.properties["TAGS"], each.flag) for each in got] == [
            (1, each.body, each.tag, each.flag) for each in batch
        ]
        assert (receipt.offset, receipt.offset_id) == (0, got[0].offset_id)
        assert receipt.unique_key == got[0].properties["UNIQ_KEY"]
        assert len({each.properties["UNIQ_KEY"] for each in got}) == 50


def test_an_order_key_picks_javas_queue_and_a_delay_holds_a_message_back(stage):
    with CApp(stage) as app:
        app.create_topic(7)
        consumer = app.reader()
        # "hello".hashCode() is 99162322.
        receipts = app.send_with(numbered(10), order_key="hello")
        assert {each.queue for each in receipts} == {99162322 % 7}
        app.send_with(["later"], delay_ms=2000)
        *prompt, later = consumer.receive(11)
        assert texts(prompt) == numbered(10)
        # Apache's broker delivers up to a second early.
        assert later.received_ms >= later.born_ms + 1000


def test_sends_take_the_vip_port_and_the_hooks_see_everything(stage):
    with CApp(stage, vip=True, hook_tag="hooked", hook_refuses="secret") as app:
        app.create_topic(1)
        app.send(["a", "b"])
        app.send(["c"], "oneway")
        with pytest.raises(ClientError, match="before_send refused"):
            app.send(["secret"])
        assert app.seen(app.producer) == {
            f"105 {app.broker.nameserver}": 1,
            f"310 {app.broker.vip}": 3,
            f"stored {app.topic}": 2,
            f"written {app.topic}": 1,
        }
        consumer = app.push_consumer(expression="hooked")
        assert texts(consumer.receive(3)) == ["a", "b", "c"]
        assert app.seen(consumer.name)[f"received {app.topic}"] == 3


def test_requests_get_their_replies_within_c_and_across_to_java(stage):
    def ask(app, text, **arguments):
        arguments |= {"name": app.producer, "topic": app.topic, "message": Message(text).to_json()}
        return base64.b64decode(app.session.call("request", **arguments)).decode()

    with App(stage, JAVA) as java, CApp(stage, beside=java) as c:
        c.create_topic(1)
        c.start("responder", group=c.group, topic=c.topic)
        assert [ask(c, "ping"), ask(java, "pong")] == ["PING", "PONG"]

        java.topic = c.topic = unique("topic")
        c.create_topic(1)
        replier = java.start("producer", group=unique("repliers"))
        java.start("responder", group=unique("group"), topic=c.topic, producer=replier)
        assert ask(c, "long " * 2000) == "LONG " * 2000

        c.topic = unique("unanswered")
        c.create_topic(1)
        with pytest.raises(ClientError, match=r"^timed out"):
            ask(c, "anyone?", timeout_ms=300)


def test_c_and_java_members_share_one_groups_queues_and_tags(stage):
    with App(stage, JAVA) as java, CApp(stage, beside=java) as c:
        c.create_topic(test_groups.QUEUES)
        members = [java.push_consumer(expression="wanted"), c.push_consumer(expression="wanted")]
        send = c.send
        c.send = lambda messages: send([Message(m.body, m.queue, "wanted") for m in messages])
        test_groups.wait_for_even_shares(c, members)
        members.append(c.push_consumer(expression="wanted"))
        test_groups.wait_for_even_shares(c, members)
        c.close_consumer(members.pop(1))
        test_groups.wait_for_even_shares(c, members)


def test_the_commit_waits_for_an_unacknowledged_message_which_then_comes_again(stage):
    with CApp(stage) as app:
        (bodies,) = fill(app, 1, 10)
        consumer = app.push_consumer(holds=bodies[4], commit_interval_ms=3_600_000)
        consumer.receive(10)
        app.session.call("commit", name=consumer.name)
        assert app.wire.committed(app.topic, app.group) == 4
        app.close_consumer(consumer)
        assert app.wire.members(app.group) == []

        consumer = app.push_consumer(commit_interval_ms=3_600_000)
        assert texts(consumer.receive(6)) == bodies[4:]
        app.close_consumer(consumer)
        assert app.wire.committed(app.topic, app.group) == 10


def test_a_new_group_starts_where_it_is_told_and_follows_a_reset(stage):
    with CApp(stage) as app:
        (bodies,) = fill(app, 1, 5)
        consumer = app.push_consumer(start="last", commit_interval_ms=50)
        assert app.wire.committed(app.topic, app.group) == 5
        app.send(["new"])
        assert texts(consumer.receive(1)) == ["new"]

        reset = {"topic": app.topic, "group": app.group, "timestamp": 0, "isForce": True}
        ok(app.wire.call(requests.command(222, {**reset, "offset": -1})))
        app.send(["wakes the pull"])
        eventually(lambda: set(bodies) <= set(texts(consumer.take(100))), "the old messages")
        app.wire.wait_for_commits(app.topic, app.group, [7])


def test_a_backlog_of_many_full_pulls_arrives_intact(stage):
    with CApp(stage) as app:
        app.create_topic(1)
        bodies = [f"{number:03}" * 1000 for number in range(400)]
        app.send(spread(bodies, 1))
        app.wire.wait_until_readable(app.topic, len(bodies), 0)
        assert texts(app.read(prefetch_bytes=300_000)) == bodies


def test_a_reader_starts_anywhere_and_can_stop_at_the_end(stage):
    with CApp(stage) as app:
        first, second = fill(app, 2, 100)
        assert sorted(texts(app.read(prefetch_bytes=1))) == sorted(first + second)
        assert texts(app.read(queue=1, start="offset", position=97)) == second[97:]
        assert sorted(texts(app.read(start="last", position=1))) == [first[-1], second[-1]]
        assert texts(app.read(queue=0, start="last", position=500)) == first
        assert app.read(start="offset", position=500) == []

        follower = app.reader(start="last")
        since_ms = next_millisecond()
        app.send([Message(str(n), 0, properties={"total": str(n)}) for n in range(4)])
        assert texts(follower.receive(4)) == ["0", "1", "2", "3"]
        assert texts(app.read(expression="total > 1", sql=True)) == ["2", "3"]
        stored = app.read()
        assert Counter(texts(app.read(start="time", position=since_ms))) == Counter(
            each.text for each in stored if each.stored_ms >= since_ms
        )


def test_many_threads_share_one_producer_and_its_small_buffer(stage):
    with CApp(stage, buffer_bytes=16384) as app:
        app.create_topic(4)
        app.session.call("flood", name=app.producer, topic=app.topic, threads=8, count=100)
        outcomes = app.session.call("ebb", name=app.producer)
        assert Counter(outcomes.values()) == {app.broker.name: 800}
        got = app.push_consumer().receive(800)
        assert sorted(texts(got)) == sorted(outcomes)
        assert Counter(each.queue for each in got) == dict.fromkeys(range(4), 200)
        assert len({each.properties["UNIQ_KEY"] for each in got}) == 800


def test_failures_name_their_cause(stage):
    def fails(pattern):
        return pytest.raises(ClientError, match=pattern)

    with CApp(stage) as app:
        app.create_topic(2)
        with fails(r"^refused: .* code 13 \(MESSAGE_ILLEGAL\)"):
            app.send([bytes((4 << 20) + 1)])
        with fails("has no writable queue 2 on its first broker"):
            app.send([Message("x", queue=2)])
        with fails("has no readable queue 2"):
            app.reader(queue=2)
        with fails("code 23"):
            app.reader(expression="a >", sql=True)
        with fails("knows no topic absent"):
            app.session.call("route", name=app.producer, topic="absent")
        assert app.session.call("route", name=app.producer, topic=app.topic) == [
            [app.broker.name, str(app.broker.remoting), 2, 2]
        ]


def test_the_examples_work(stage):
    def example(name, *arguments):
        command = [built(f"tools/libramjet/example-{name}"), nameserver, topic, *arguments]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def output_of(process):
        try:
            lines = process.communicate(timeout=PATIENCE_SECONDS)[0].splitlines()
        finally:
            process.kill()
        assert process.returncode == 0
        return lines

    nameserver, topic = f"localhost:{stage.broker.nameserver.port}", unique("topic")
    with CApp(stage) as app:
        app.wire.create_topic(topic, 1)
    assert len(output_of(example("produce", "one", "two"))) == 2
    consumer = example("consume", unique("group"), "3")
    try:
        assert output_of(example("request", "three")) == ["done"]
    finally:
        assert output_of(consumer) == ["one", "two", "three"]
