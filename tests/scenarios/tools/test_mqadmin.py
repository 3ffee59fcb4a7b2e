"""Apache's mqadmin, through every subcommand that applies to Ramjet."""

import json
import re
from pathlib import Path

import pytest

from support import requests
from support.app import App, numbered, spread, texts
from support.mqadmin import Mqadmin, pairs, rows
from support.requests import Reply
from support.stage import unique
from support.waiting import PATIENCE_SECONDS, eventually, next_millisecond
from support.wire import Wire, ok

CLUSTER, BROKER = "DefaultCluster", "broker-a"


@pytest.fixture(scope="module")
def broker(stage):
    """Of its own, since these tests change its settings and count its topics."""
    with stage.own_broker({"traceTopicEnable": "true"} if stage.is_apache else {}) as broker:
        yield broker


@pytest.fixture(scope="module")
def mqadmin(broker):
    mqadmin = Mqadmin(broker.directory, broker.nameserver)
    yield mqadmin
    mqadmin.close()


@pytest.fixture
def wire(broker):
    with Wire(broker) as wire:
        yield wire


@pytest.fixture(scope="module")
def live(stage, broker):
    """An application whose consumer is online, and has had six messages from two queues."""
    with App(stage, "java-5.5.1", broker) as app:
        app.create_topic(2)
        app.receipts = app.send(spread(numbered(6), 2))
        app.consumer = app.push_consumer()
        app.consumer.receive(6)
        app.wire.wait_for_commits(app.topic, app.group, [3, 3])
        (app.client_id,) = app.wire.members(app.group)
        yield app


@pytest.fixture(scope="module", autouse=True)
def monitor(mqadmin, live):
    """It makes its first round after twenty seconds, so it runs beside the other tests."""
    with mqadmin.endless("startMonitoring"):
        yield


def offline_group(wire, topic, group, offset):
    """Tools find a group by the route of its retry topic, which its first heartbeat makes."""
    ok(wire.call(requests.heartbeat("client", group, {topic: "*"})))
    ok(wire.call(requests.commit(topic, group, offset)))
    ok(wire.call(requests.unregister("client", group)))
    wire.route(f"%RETRY%{group}")


def test_each_subcommand_is_tested_here_or_listed_in_the_manual(mqadmin):
    here = Path(__file__)
    tests = "".join(each.read_text() for each in here.parent.glob("test_mqadmin*.py"))
    tested = set(re.findall(r'mqadmin(?:\.\w+)?\(\s*f?"(\w+)', tests))
    manual = (here.parents[3] / "docs" / "rocketmq.md").read_text()
    listed = set(re.findall(r"`(\w+)`", manual.split("### Subcommands")[1].split("\n#")[0]))
    assert tested | listed == mqadmin.subcommands()
    assert not tested & listed


def test_a_topic_is_created_changed_listed_and_deleted(mqadmin, wire, broker):
    topic = unique("topic")
    made = mqadmin(f"updateTopic -c {CLUSTER} -t {topic} -r 3 -w 2 -a +message.type=FIFO")
    assert f"create topic to {broker.remoting} success" in made
    assert wire.queue_data(topic) == (3, 2, 6)
    assert '"readQueueNums":3' in mqadmin(f"topicRoute -t {topic}")
    assert topic in mqadmin("topicList").split()
    assert mqadmin(f"topicClusterList -t {topic}").split() == [CLUSTER]
    assert mqadmin(f"allocateMQ -t {topic} -i 10.0.0.1,10.0.0.2").count('"queueId"') == 3
    assert "from 6 to 4" in mqadmin(f"updateTopicPerm -c {CLUSTER} -t {topic} -p 4")
    eventually(lambda: wire.queue_data(topic) == (3, 2, 4), "the new permission")
    assert wire.call(requests.topic_config(topic)).json()["attributes"] == {"message.type": "FIFO"}

    assert "from NameServer success" in mqadmin(f"deleteTopic -c {CLUSTER} -t {topic}")
    assert wire.call(requests.topic_config(topic)).code == Reply.NO_SUCH_TOPIC
    assert "No topic route info" in mqadmin.attempt(f"topicRoute -t {topic}")


def test_topics_and_groups_are_created_from_files_and_exported(mqadmin, wire, group, tmp_path):
    topics = [unique("topic") for _ in range(2)]
    listed = [{"topicName": each, "readQueueNums": 5, "writeQueueNums": 5} for each in topics]
    (tmp_path / "topics").write_text(json.dumps(listed))
    (tmp_path / "groups").write_text(json.dumps([{"groupName": group, "retryMaxTimes": 3}]))
    assert "success" in mqadmin(f"updateTopicList -c {CLUSTER} -f", tmp_path / "topics")
    assert "success" in mqadmin(f"updateSubGroupList -c {CLUSTER} -f", tmp_path / "groups")
    assert [wire.queue_data(each) for each in topics] == [(5, 5, 6)] * 2

    assert "success" in mqadmin(f"exportMetadata -c {CLUSTER} -f", tmp_path)
    exported = json.loads((tmp_path / "metadata.json").read_text())
    assert [exported["topicConfigTable"][each]["writeQueueNums"] for each in topics] == [5, 5]
    assert not {"TBW102", CLUSTER, BROKER} & set(exported["topicConfigTable"])
    assert exported["subscriptionGroupTable"][group]["retryMaxTimes"] == 3


def test_a_group_is_set_up_shown_and_deleted(mqadmin, wire, topic, group):
    policy = '{"type":"EXPONENTIAL","exponentialRetryPolicy":{"initial":7,"max":70,"multiplier":3}}'
    made = mqadmin(f"updateSubGroup -c {CLUSTER} -g {group} -s false -q 2 -r 5 -p {policy}")
    assert "success" in made
    shown = pairs(mqadmin(f"getConsumerConfig -g {group}"), "=")
    assert (shown["consumeEnable"], shown["retryQueueNums"]) == ("false", "2")
    assert "initial=7, max=70, multiplier=3" in shown["groupRetryPolicy"]
    assert wire.call(requests.pull(topic, group, 0)).code == Reply.NO_PERMISSION

    assert "success" in mqadmin(f"setConsumeMode -c {CLUSTER} -t {topic} -g {group} -m POP -q 1")
    assert "success" in mqadmin(f"deleteSubGroup -c {CLUSTER} -g {group} -r true")
    assert wire.call(requests.commit(topic, group, 0)).code == Reply.NO_SUCH_GROUP


def test_offsets_are_shown_reset_skipped_and_cloned(mqadmin, wire, topic, group, broker):
    wire.store(topic, b"early")
    between = next_millisecond()
    for body in (b"late", b"later", b"last"):
        wire.store(topic, body)
    offline_group(wire, topic, group, 3)
    status = rows(mqadmin(f"topicStatus -t {topic}"), BROKER)
    assert [row[:3] for row in status] == [["0", "0", "4"], *([n, "0", "0"] for n in "123")]
    progress = mqadmin(f"consumerProgress -g {group}")
    assert rows(progress, topic)[0][:5] == [BROKER, "0", "4", "3", "1"]
    assert pairs(progress, ":")["Consume Diff Total"] == "1"
    everyone = mqadmin(f"brokerConsumeStats -b {broker.remoting}")
    assert rows(everyone, topic)[0][:6] == [group, BROKER, "0", "4", "3", "1"]

    twin = unique("group")
    mqadmin(f"updateSubGroup -c {CLUSTER} -g {twin}")
    assert "success" in mqadmin(f"cloneGroupOffset -s {group} -d {twin} -t {topic}")
    assert wire.committed(topic, twin) == 3
    reset = mqadmin(f"resetOffsetByTime -g {group} -t {topic} -s {between}")
    assert ["0", "1"] in rows(reset, BROKER)
    assert wire.committed(topic, group) == 1
    mqadmin(f"resetOffsetByTime -g {group} -t {topic} -s 0 -b {broker.remoting} -q 0 -o 2")
    assert wire.committed(topic, group) == 2
    assert ["0", "4"] in rows(mqadmin(f"skipAccumulatedMessage -g {group} -t {topic}"), BROKER)
    assert wire.committed(topic, group) == 4


def test_live_clients_are_shown(mqadmin, live, broker):
    connections = mqadmin(f"consumerConnection -g {live.group}")
    assert rows(connections, live.client_id)[0][1:] == ["JAVA", "V5_5_1"]
    assert rows(connections, live.topic) == [["*"]]
    assert pairs(connections, ":")["ConsumeFromWhere"] == "CONSUME_FROM_FIRST_OFFSET"
    status = mqadmin(f"consumerStatus -g {live.group} -i {live.client_id}")
    assert [row[:3] for row in rows(status, live.topic)][:2] == [[BROKER, n, "3"] for n in "01"]
    assert rows(mqadmin("consumerProgress"), live.group)[0][:2] == ["1", "V5_5_1"]
    assert [CLUSTER, live.topic, live.group] in map(str.split, mqadmin("topicList -c").splitlines())

    ok(live.wire.call(requests.producer_heartbeat("till-7", "tills")))
    assert "till-7" in mqadmin(f"producerConnection -g tills -t {live.topic}")
    assert re.search(r"\(tills\).*clientId=till-7", mqadmin(f"producer -b {broker.remoting}"))


def test_statistics_are_shown(mqadmin, live, broker, stage, tmp_path):
    status = pairs(mqadmin(f"brokerStatus -b {broker.remoting}"), ":")
    assert int(status["msgPutTotalTodayNow"]) >= 6
    assert int(status["msgGetTotalTodayNow"]) >= 6
    assert 0 < float(status["commitLogDiskRatio"]) < 1
    (listed,) = rows(mqadmin("clusterList"), CLUSTER)
    assert listed[:3] == [BROKER, "0", str(broker.remoting)]
    assert listed[-1] == "true"
    (more,) = rows(mqadmin("clusterList -m"), CLUSTER)
    assert int(more[1]) + int(more[3]) >= 6  # Yesterday and today.
    (stats,) = rows(mqadmin(f"statsAll -t {live.topic}"), live.topic)
    assert stats[:2] == [live.group, "0"]
    if not stage.is_apache:  # Its figures are up to ten seconds old.
        assert stats[-2:] == ["6", "6"]
    assert "success" in mqadmin(f"exportMetrics -c {CLUSTER} -f", tmp_path)
    report = json.loads((tmp_path / "metrics.json").read_text())["evaluateReport"][BROKER]
    assert "JAVA%V5_5_1" in report["runtimeVersion"]["clientInfo"]


def test_a_consumer_is_handed_one_message_directly(mqadmin, live):
    receipt = live.receipts[4]
    asked = f"-t {live.topic} -i {receipt.offset_id} -g {live.group} -d {live.client_id}"
    assert "CR_SUCCESS" in mqadmin(f"queryMsgById {asked}")
    assert texts(live.consumer.receive(7))[-1] == "m0004"


def test_messages_are_sent_found_and_printed(mqadmin, wire, topic, broker):
    sent = mqadmin(f"sendMessage -t {topic} -p hello -k order-9 -c paid -b {BROKER} -i 1")
    ((queue, status, key),) = rows(sent, BROKER)
    assert (queue, status) == ("1", "SEND_OK")
    wire.wait_until_readable(topic, 1, 1)
    eventually(lambda: key in mqadmin.attempt(f"queryMsgByKey -t {topic} -k order-9"), "the key")
    found = pairs(mqadmin(f"queryMsgByUniqueKey -t {topic} -i {key}"), ":")
    assert (found["Tags"], found["Queue ID"]) == ("[paid]", "1")
    found = pairs(mqadmin(f"queryMsgByOffset -t {topic} -b {BROKER} -i 1 -o 0"), ":")
    assert pairs(mqadmin(f"queryMsgById -t {topic} -i {found['OffsetID']}"), ":")["Keys"] == (
        "[order-9]"
    )
    assert "BODY: hello" in mqadmin(f"printMsg -t {topic}")
    assert "BODY: hello" in mqadmin(f"printMsgByQueue -t {topic} -a {BROKER} -i 1 -p true -d true")
    assert "BODY: hello" in mqadmin(f"consumeMessage -t {topic} -b {BROKER} -i 1 -o 0 -c 1")
    index = mqadmin(f"queryCq -t {topic} -q 1 -i 0 -c 5 -b {broker.remoting}")
    assert re.findall(r"physicOffset=(\d+)", index) == [found["CommitLog Offset"]]


def test_a_trace_is_found_by_its_message(mqadmin, wire, topic):
    """The tool stops its producer at once, and may not have sent the trace by then."""
    keys = []

    def stored_trace():
        ((_, _, key),) = rows(mqadmin(f"sendMessage -t {topic} -p hello -m true"), BROKER)
        keys.append(key)
        traces = b"".join(wire.bodies("RMQ_SYS_TRACE_TOPIC")).decode()
        return next((key for key in keys if key in traces), None)

    key = eventually(stored_trace, "a trace to be sent")
    eventually(lambda: rows(mqadmin.attempt(f"queryMsgTraceById -i {key}"), "Pub"), "the trace")


def test_sends_are_timed(mqadmin, wire, topic):
    assert mqadmin(f"sendMsgStatus -b {BROKER} -c 3").count("SEND_OK") == 3
    assert [row[1] for row in rows(mqadmin(f"checkMsgSendRT -t {topic} -a 4"), BROKER)] == (
        ["true"] * 4
    )
    with mqadmin.endless(f"clusterRT -c {CLUSTER} -a 3 -i 1") as timer:
        timer.wait_for_output(rf"{CLUSTER} +{BROKER} +[\d.]+ +3 +0", PATIENCE_SECONDS)


def test_the_broker_is_configured_and_cleaned(mqadmin, wire, topic, tmp_path):
    assert "success" in mqadmin(f"updateBrokerConfig -c {CLUSTER} -k maxMessageSize -v 65536")
    shown = pairs(mqadmin(f"getBrokerConfig -c {CLUSTER}"), "=")
    assert (shown["brokerName"], shown["maxMessageSize"]) == (BROKER, "65536")
    assert "success" in mqadmin(f"exportConfigs -c {CLUSTER} -f", tmp_path)
    exported = json.loads((tmp_path / "configs.json").read_text())
    assert exported["brokerConfigs"][BROKER]["maxMessageSize"] == "65536"

    wire.store(topic, b"kept")
    assert "success" in mqadmin(f"cleanExpiredCQ -c {CLUSTER}")
    assert "success" in mqadmin(f"cleanUnusedTopic -c {CLUSTER}")
    assert "success" in mqadmin(f"deleteExpiredCommitLog -c {CLUSTER}")
    assert wire.bodies(topic) == [b"kept"]


def test_the_name_server_is_administered(mqadmin, wire, topic, broker):
    def value():
        return wire.nameserver.call(requests.command(101, {"namespace": "shop", "key": "hours"}))

    assert "success" in mqadmin("updateKvConfig -s shop -k hours -v 9-5")
    assert ok(value()).fields["value"] == "9-5"
    assert "success" in mqadmin("deleteKvConfig -s shop -k hours")
    assert value().code == Reply.NOT_FOUND
    assert "success" in mqadmin(f"updateOrderConf -t {topic} -m put -v {BROKER}:4")
    assert f"{BROKER}:4" in mqadmin(f"updateOrderConf -t {topic} -m get")

    assert "OK" in mqadmin(f"wipeWritePerm -b {BROKER}")
    assert wire.queue_data(topic) == (4, 4, 4)
    assert "OK" in mqadmin(f"addWritePerm -b {BROKER}")
    assert wire.queue_data(topic) == (4, 4, 6)

    assert str(broker.nameserver) in mqadmin("getNamesrvConfig")
    refusal = mqadmin.attempt("updateNamesrvConfig -k kvConfigPath -v elsewhere")
    assert "CODE: 16" in refusal


def test_the_monitor_reports_on_each_group(broker, live):
    def reported():
        logs = "".join(log.read_text() for log in broker.directory.glob("logs/*/*.log"))
        return (
            f"UndoneMsgs [consumerGroup={live.group}, topic={live.topic}, undoneMsgsTotal=0" in logs
        )

    eventually(reported, "the monitor's report")
