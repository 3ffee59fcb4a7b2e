"""Administration: what it enforces, what it reports, and what it refuses."""

import json
import re

import pytest

from support import requests
from support.requests import Reply, command
from support.stage import unique
from support.waiting import eventually
from support.wire import Wire, ok


def by_queue(reply):
    """The reply's body, with the queues that are keys in it replaced by "TOPIC/ID"."""

    def name(key):
        queue = json.loads(key[1])
        return f'"{queue["topic"]}/{queue["queueId"]}":'

    return json.loads(re.sub(r'(\{"brokerName"[^{}]*\}):', name, reply.body.decode()))


def fill(wire, topic, count):
    for number in range(count):
        wire.store(topic, b"%d" % number)


def test_a_group_has_the_usual_settings_until_it_is_given_others(wire, group):
    usual = ok(wire.call(requests.group_config(group))).json()
    assert usual["consumeEnable"]
    assert (usual["retryMaxTimes"], usual["consumeTimeoutMinute"]) == (16, 15)
    changes = {
        "consumeMessageOrderly": True,
        "consumeFromMinEnable": False,
        "retryMaxTimes": 2,
        "whichBrokerWhenConsumeSlowly": 3,
        "groupRetryPolicy": {"type": "CUSTOMIZED", "customizedRetryPolicy": {"next": [5, 50]}},
    }
    ok(wire.call(requests.update_group(group, **changes)))
    assert ok(wire.call(requests.group_config(group))).json() == usual | changes
    assert (
        ok(wire.call(command(201, {}))).json()["subscriptionGroupTable"][group] == usual | changes
    )


def test_a_group_that_may_not_broadcast_cannot(wire, topic, group):
    ok(wire.call(requests.update_group(group, consumeBroadcastEnable=False)))
    pull = requests.pull(topic, group, 0, sysFlag=0)
    ok(wire.call(requests.heartbeat("one", group, {topic: "*"}, model="BROADCASTING")))
    refusal = wire.call(pull)
    assert (refusal.code, refusal.number("forbiddenType")) == (Reply.NO_PERMISSION, 4)
    ok(wire.call(requests.update_group(group)))
    assert wire.call(pull).code == Reply.NOTHING_TO_PULL


@pytest.mark.ramjet_only("Apache's broker keeps the table, and leaves enforcing it to others")
def test_a_group_is_forbidden_one_topic(wire, topic, group):
    def forbid(**fields):
        return ok(wire.call(command(353, {"group": group, "topic": topic, **fields}))).json()

    other = unique("topic")
    wire.create_topic(other, 1)
    assert not forbid(readable=False)["readable"]
    ok(wire.call(requests.update_group(group, retryMaxTimes=1)))
    assert not forbid()["readable"]
    assert ok(wire.call(command(201, {}))).json()["forbiddenTable"][group] == {topic: 4}
    assert wire.call(requests.pull(topic, group, 0)).code == Reply.NO_PERMISSION
    assert wire.call(requests.pull(other, group, 0)).code == Reply.NOTHING_TO_PULL
    assert forbid(readable=True)["readable"]
    assert wire.call(requests.pull(topic, group, 0)).code == Reply.NOTHING_TO_PULL


def test_a_groups_retry_count_and_queues_hold(wire, topic, group):
    ok(wire.call(requests.update_group(group, retryMaxTimes=0, retryQueueNums=3)))
    ok(wire.call(requests.heartbeat("one", group, {topic: "*"})))
    assert wire.queue_data(f"%RETRY%{group}") == (3, 3, 6)
    wire.store(topic, b"bad")
    (record,) = wire.records(topic)
    ok(wire.call(requests.send_back(topic, group, record.log_offset, maxReconsumeTimes=None)))
    assert [each.body for each in wire.wait_for_records(f"%DLQ%{group}", 1)] == [b"bad"]


def test_a_reset_is_told_once_and_outlasts_stale_commits(wire, topic, group):
    fill(wire, topic, 5)
    ok(wire.call(requests.pull(topic, group, 0)))
    ok(wire.call(requests.commit(topic, group, 5)))
    reset = ok(wire.call(requests.reset_offsets(topic, group, 0, queueId=0, offset=2)))
    assert by_queue(reset) == {"offsetTable": {f"{topic}/0": 2}}
    ok(wire.call(requests.commit(topic, group, 5)))
    assert wire.committed(topic, group) == 2
    moved = wire.call(requests.pull(topic, group, 5))
    assert (moved.code, moved.number("nextBeginOffset")) == (Reply.OFFSET_MOVED, 2)
    assert ok(wire.call(requests.pull(topic, group, 2))).number("nextBeginOffset") == 5
    ok(wire.call(requests.commit(topic, group, 4)))
    assert wire.committed(topic, group) == 4


def test_a_bad_reset_changes_nothing(wire, topic, group):
    fill(wire, topic, 2)
    assert wire.call(requests.reset_offsets(topic, group, 0)).code == Reply.NO_SUCH_GROUP
    ok(wire.call(requests.update_group(group)))
    ok(wire.call(requests.commit(topic, group, 1)))
    assert wire.call(requests.reset_offsets("absent", group, 0)).code == Reply.NO_SUCH_TOPIC
    for fields in ({"offset": 9}, {"offset": -2}):
        refusal = wire.call(requests.reset_offsets(topic, group, 0, queueId=0, **fields))
        assert refusal.code == Reply.SYSTEM_ERROR
    assert wire.committed(topic, group) == 1


def test_progress_and_who_reads_what(wire, topic, group):
    fill(wire, topic, 4)
    ok(wire.call(requests.pull(topic, group, 0, maxMsgNums=3)))
    ok(wire.call(requests.commit(topic, group, 1)))
    times = [record.stored_ms for record in wire.records(topic)]
    for fields in ({}, {"topic": topic}, {"topicList": f"{topic};absent"}):
        table = by_queue(ok(wire.call(command(208, {"consumerGroup": group, **fields}))))
        assert len(table["offsetTable"]) == 4
        assert table["offsetTable"][f"{topic}/0"] == {
            "brokerOffset": 4,
            "consumerOffset": 1,
            "pullOffset": 3,
            "lastTimestamp": times[0],
        }
    asked = {"topic": topic, "group": group}
    span = ok(wire.call(command(303, asked))).json()["consumeTimeSpanSet"][0]
    assert [span[f"{each}TimeStamp"] for each in ("min", "max")] == [times[0], times[3]]
    assert group in ok(wire.call(command(300, asked))).json()["groupList"]
    assert ok(wire.call(command(343, asked))).json()["topicList"] == [topic]
    assert re.search(
        rf'"{topic}@{group}":\{{"?0"?:1\}}', ok(wire.call(command(43, {}))).body.decode()
    )
    idle = asked | {"group": "idle"}
    assert "subscriptionData" not in ok(wire.call(command(345, idle))).json()
    ok(wire.call(requests.heartbeat("one", group, {topic: "a || b"})))
    subscription = ok(wire.call(command(345, asked))).json()["subscriptionData"]
    assert (subscription["subString"], sorted(subscription["tagsSet"])) == ("a || b", ["a", "b"])

    twin = unique("group")
    ok(wire.call(command(314, {"srcGroup": group, "destGroup": twin, "offline": True, **asked})))
    assert wire.committed(topic, twin) == 1
    lowest = ok(wire.call(command(308, {"topic": topic, "compareGroup": twin})))
    assert re.search(r'\{"?0"?:1\}', lowest.body.decode())


def test_what_is_absent_or_offline_gets_its_code(wire, group):
    consumer = {"consumerGroup": group, "clientId": "nobody"}
    for code, fields, expected in [
        (351, {"topic": "absent"}, Reply.NO_SUCH_TOPIC),
        (202, {"topic": "absent"}, Reply.NO_SUCH_TOPIC),
        (303, {"topic": "absent", "group": group}, Reply.NO_SUCH_TOPIC),
        (215, {"topic": "TBW102"}, Reply.INVALID_PARAMETER),
        (215, {"topic": "absent"}, Reply.SUCCESS),
        (203, consumer, 206),
        (204, {"producerGroup": group}, Reply.SYSTEM_ERROR),
        (307, consumer, Reply.SYSTEM_ERROR),
        (309, consumer | {"msgId": "not an id"}, Reply.SYSTEM_ERROR),
        (315, {"statsName": "TOPIC_PUT_NUMS", "statsKey": "absent"}, Reply.SYSTEM_ERROR),
    ]:
        assert wire.call(command(code, fields)).code == expected, code


@pytest.mark.ramjet_only("Apache's broker takes some of these, and part of a list")
@pytest.mark.parametrize(
    "bad",
    [
        {"groupName": "a/b"},
        {"groupName": None},
        {"retryQueueNums": -1},
        {"consumeEnable": "perhaps"},
        {"groupRetryPolicy": [1]},
        {"attributes": {"+large": "x" * 5000}},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_one_bad_group_refuses_its_whole_list(wire, topic, group, bad):
    listed = [{"groupName": group}, {"groupName": unique("group")} | bad]
    refusal = wire.call(command(225, {}, {"groupConfigList": listed}))
    assert refusal.code in (Reply.SYSTEM_ERROR, Reply.INVALID_PARAMETER)
    assert wire.call(requests.commit(topic, group, 0)).code == Reply.NO_SUCH_GROUP


@pytest.mark.ramjet_only("Apache's broker takes part of a list")
@pytest.mark.parametrize("bad", [{"topicName": ".."}, {"perm": 8}, {"attributes": {"+x": "y"}}])
def test_one_bad_topic_refuses_its_whole_list(wire, bad):
    good = unique("topic")
    listed = [{"topicName": good}, {"topicName": unique("topic")} | bad]
    assert wire.call(command(18, {}, {"topicConfigList": listed})).code != Reply.SUCCESS
    assert wire.call(requests.topic_config(good)).code == Reply.NO_SUCH_TOPIC


@pytest.mark.ramjet_only("the keys are Ramjet's")
def test_the_configuration_changes_whole_or_not_at_all(stage):
    with stage.own_broker() as broker, Wire(broker) as wire:
        before = wire.config()
        assert before["store.dir"] == str(broker.store_directory)
        assert [before[key] for key in ("store.retention", "store.max_size")] == ["3d", "none"]
        for line, code in [
            (b"store.dir=elsewhere", Reply.NO_PERMISSION),
            (b"storePathRootDir=elsewhere", Reply.NO_PERMISSION),
            (b"auth.mode=none", Reply.NO_PERMISSION),
            (b"maxMessageSize=1GiB", Reply.INVALID_PARAMETER),
        ]:
            refusal = wire.call(command(25, {}, b"autoCreateTopicEnable=false\n" + line))
            assert refusal.code == code
        assert wire.config() == before
        wire.store("first", bytes(2000))

        lines = b"# Stricter\r\n\r\n AutoCreateTopicEnable = false\r\nbroker.max_message_size=1KiB"
        ok(wire.call(command(25, {}, lines)))
        assert wire.config()["maxMessageSize"] == "1024"
        assert wire.call(requests.send("first", bytes(2000))).code == Reply.MESSAGE_ILLEGAL
        assert wire.call(requests.send("second", b"x")).code == Reply.NO_SUCH_TOPIC


@pytest.mark.ramjet_only("Apache's broker makes a directory of each topic's name")
def test_a_name_is_refused_or_works_fully_and_never_becomes_a_path(stage):
    bad = ["a/b", "../up", "/", ".", "..", "...", "größe", "订单", "a b", "a\0b", "a\nb", "x" * 128]
    refusals = (Reply.SYSTEM_ERROR, Reply.NO_SUCH_GROUP, Reply.INVALID_PARAMETER)
    good = ["Orders", "orders", "ORDERS", "%", "-", "a|b", "x" * 120]
    with stage.own_broker() as broker, Wire(broker) as wire:
        wire.create_topic("plain", 1)
        for name in bad:
            for request in (
                requests.create_topic(name, 1),
                requests.send(name, b"x"),
                requests.update_group(name),
                requests.group_config(name),
                requests.pull("plain", name, 0),
                command(18, {}, {"topicConfigList": [{"topicName": name}]}),
                command(353, {"group": "g", "topic": name, "readable": False}),
            ):
                assert wire.call(request).code in refusals, (name, request)
        for number, name in enumerate(good):
            wire.store(name, name.encode())
            ok(wire.call(requests.update_group(name, retryMaxTimes=number)))
            ok(wire.call(requests.commit(name, name, 1)))
        wire.close()
        broker.restart()
        for number, name in enumerate(good):
            assert wire.bodies(name) == [name.encode()]
            assert wire.committed(name, name) == 1
            assert ok(wire.call(requests.group_config(name))).json()["retryMaxTimes"] == number
        topics = ok(wire.call(command(21, {}))).json()["topicConfigTable"]
        assert set(good) <= set(topics)
        assert not set(bad) & set(topics)
        paths = list(broker.store_directory.rglob("*"))
        assert all(path.is_file() and "orders" not in path.name.lower() for path in paths)


def test_a_deleted_topic_comes_back_empty(wire, topic):
    fill(wire, topic, 3)
    ok(wire.call(command(215, {"topic": topic})))
    assert wire.call(requests.pull(topic, "readers", 0)).code == Reply.NO_SUCH_TOPIC
    wire.create_topic(topic, 1)
    eventually(lambda: wire.max_offset(topic) == 0, "an empty queue")
