"""The metrics, beside those of Apache's broker, and what reads them."""

import ctypes
import json
import os
import re
import signal
import socket
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from harness import Address
from harness.certificates import authority
from harness.metrics import scrape
from harness.network import LOOPBACK, PortBlock
from harness.prometheus import promtool
from support import deferred, requests
from support.kafka_wire import KafkaWire, batch
from support.pop import Popper
from support.stage import Stage
from support.waiting import eventually
from support.web import get
from support.wire import Wire, ok

MONITORING = Path(__file__).parents[3] / "tools" / "monitoring"

# The lists in docs/monitoring.md.
ABSENT = re.compile(
    r"rocketmq_(pop_.*|processor_watermark|broker_permission|storage_dispatch_behind_bytes"
    r"|.*_create_execution_time_milliseconds|delay_message_latency_seconds"
    r"|finish_message_latency_milliseconds|timer_message_snapshot|timer_(en|de)queue_lag"
    r"|timer_enqueue_latency_milliseconds)"
    r"|ramjet_cluster_\w+"  # The scenarios of replica groups check these.
)
NOT_BY_TOPIC = re.compile(r"rocketmq_(timer_.*|timing_messages|(half|commit|rollback)_messages.*)")

FIGURES = [
    ("rocketmq_messages_out_total", {"topic": "T", "consumer_group": "pulls"}, 6),
    ("rocketmq_consumer_lag_messages", {"topic": "T", "consumer_group": "pulls"}, 8),
    ("rocketmq_consumer_inflight_messages", {"topic": "T", "consumer_group": "pulls"}, 4),
    ("rocketmq_consumer_ready_messages", {"topic": "T", "consumer_group": "pulls"}, 4),
    ("rocketmq_messages_out_total", {"topic": "T", "consumer_group": "pops"}, 3),
    ("rocketmq_consumer_lag_messages", {"topic": "T", "consumer_group": "pops"}, 10),
    ("rocketmq_consumer_inflight_messages", {"topic": "T", "consumer_group": "pops"}, 3),
    ("rocketmq_messages_in_total", {"topic": "T", "message_type": "normal"}, 10),
    ("rocketmq_message_size_bucket", {"topic": "T", "le": "1024.0", "is_system": "false"}, 9),
    ("rocketmq_send_to_dlq_messages_total", {"consumer_group": "pulls"}, 1),
    ("rocketmq_commit_messages_total", {"cluster": "DefaultCluster"}, 1),
    ("rocketmq_rollback_messages_total", {"node_type": "broker", "node_id": "broker-a"}, 1),
    ("rocketmq_half_messages", {}, 1),
    ("rocketmq_producer_connections", {"language": "java", "version": "v5_5_1"}, 1),
    ("rocketmq_consumer_connections", {"consumer_group": "pulls", "consume_mode": "push"}, 1),
    (
        "rocketmq_rpc_latency_milliseconds_count",
        {"request_code": "pull_message", "response_code": "topic_not_exist", "result": "success"},
        1,
    ),
]


def make_traffic(wire):
    for topic in ("T", "deferred"):
        wire.create_topic(topic, 1)
    for group in ("pulls", "pops"):
        ok(wire.call(requests.update_group(group)))
    assert wire.call(requests.pull("missing", "pulls", 0)).code == requests.Reply.NO_SUCH_TOPIC
    ok(wire.call(requests.heartbeat("client", "pulls", {"T": "*"})))
    ok(wire.call(requests.producer_heartbeat("client", "producers")))
    *_, last = [wire.store("T", b"x" * size) for size in [100] * 9 + [2000]]
    ok(wire.call(requests.pull("T", "pulls", 0, maxMsgNums=6)))
    ok(wire.call(requests.commit("T", "pulls", 2)))
    position = int(last.fields["msgId"][-16:], 16)
    ok(wire.call(requests.send_back("T", "pulls", position, delayLevel=-1)))
    assert len(Popper(wire, "T", "pops").take(maxMsgNums=3)) == 3
    ok(wire.call(deferred.timed("deferred", b"later", TIMER_DELAY_MS="500000")))
    halves = [ok(wire.call(deferred.half("deferred", "producers", b"half"))) for _ in range(3)]
    ok(wire.call(deferred.end("producers", halves[0], deferred.COMMIT)))
    ok(wire.call(deferred.end("producers", halves[1], deferred.ROLLBACK)))


def settled(read):
    """A scrape that has all of FIGURES."""

    def differences(metrics):
        found = [(name, labels, value) for name, labels, value in FIGURES if name in metrics.text]
        right = [each for each in found if metrics.total(each[0], **each[1]) == each[2]]
        return [each for each in FIGURES if each not in right]

    def agreeing():
        metrics = read()
        return not differences(metrics) and metrics

    return eventually(agreeing, lambda: differences(read()))


def families(metrics):
    """Each of RocketMQ's names, with its type, the names of its labels, and its bounds."""
    found = {}
    for name, kind in re.findall(r"^# TYPE (rocketmq_\w+) (\w+)", metrics.text, re.M):
        series = [labels for labels, _ in metrics.samples(name + "_bucket" * (kind == "histogram"))]
        names = {name for labels in series for name in labels} - {"otel_scope_name"}
        found[name] = kind, names, {labels.get("le") for labels in series}
    return found


@pytest.fixture(scope="module")
def scraped(stage, tmp_path_factory):
    """Ramjet after some traffic, and a scrape of it. It has every metric that the rules name."""
    folder = tmp_path_factory.mktemp("metrics")
    settings = authority(folder).issue("broker").ramjet_settings() | {
        "tls.mode": "optional",
        "metrics.telemetry": "true",
        "broker.transaction_timeout": "1h",
    }
    # Telemetry's socket goes there, for root too.
    broker = stage.new_broker(settings, prefix=["env", f"RUNTIME_DIRECTORY={folder}"])
    broker.joins = [broker.nameserver]
    with stage.running(broker), Wire(broker) as wire:
        make_traffic(wire)
        yield broker, settled(broker.metrics), folder


@pytest.mark.own_core_plan
@pytest.mark.long_on("five-threads")
def test_names_types_labels_and_values_are_those_of_apaches_broker(scraped, tmp_path):
    stage = Stage("apache", tmp_path, None)
    ports = PortBlock()
    settings = {
        "metricsExporterType": "PROM",
        "metricsPromExporterHost": LOOPBACK,
        "metricsPromExporterPort": str(ports[0]),
        "transactionTimeOut": "3600000",
    }
    with ExitStack() as stack:
        stack.callback(ports.release)
        make_traffic(stack.enter_context(Wire(stack.enter_context(stage.own_broker(settings)))))
        theirs = families(settled(lambda: scrape(Address(LOOPBACK, ports[0]))))

    ours = families(scraped[1])
    # Apache's broker has this one only once a timer has fired.
    assert set(ours) - set(theirs) <= {"rocketmq_timer_dequeue_total"}
    assert [name for name in theirs if (name in ours) == bool(ABSENT.fullmatch(name))] == []
    for name in set(ours) & set(theirs):
        kind, labels, bounds = theirs[name]
        labels -= {"topic"} if NOT_BY_TOPIC.fullmatch(name) else set()
        assert ours[name][:2] == (kind, labels), name
        assert ours[name][2] >= bounds, name


@pytest.mark.own_core_plan
def test_promtool_objects_to_nothing_but_rocketmqs_own_unit(scraped):
    _, output = promtool("check", "metrics", text=scraped[1].text)
    inherited = r'rocketmq_\w+_milliseconds use base unit "seconds" instead of "milliseconds"'
    assert output
    assert [line for line in output.splitlines() if not re.fullmatch(inherited, line)] == []
    series = [line.rpartition(" ")[0] for line in scraped[1].text.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))


@pytest.mark.own_core_plan
def test_the_rules_and_the_dashboard_are_valid_and_name_what_exists(scraped, tmp_path):
    alerts, dashboard = MONITORING / "alerts.yml", (MONITORING / "grafana.json").read_text()
    panels = json.loads(dashboard)["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    rules = [
        {"record": f"panel_{n}", "expr": query.replace("$__rate_interval", "1m")}
        for n, query in enumerate(queries)
    ]
    (tmp_path / "panels.yml").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))
    status, output = promtool("check", "rules", alerts, tmp_path / "panels.yml")
    assert status == 0, output

    manual = (MONITORING.parents[1] / "docs" / "monitoring.md").read_text()
    text = alerts.read_text() + dashboard + manual
    named = set(re.findall(r"\b(?:ramjet|rocketmq|process)_[a-z_]*[a-z]\b(?![_*])", text))
    present = set(re.findall(r"^(?:# TYPE )?(\w+)", scraped[1].text, re.M))
    assert len(named) > 30
    assert {name for name in named - present if not ABSENT.fullmatch(name)} == set()


@pytest.mark.own_core_plan
def test_telemetry_gives_the_same_figures(scraped):
    _, metrics, folder = scraped
    (path,) = folder.glob("**/dpdk_telemetry.v2")
    with closing(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)) as telemetry:
        telemetry.settimeout(60)
        telemetry.connect(str(path))
        size = json.loads(telemetry.recv(1024))["max_output_len"]

        def ask(command):
            telemetry.send(command.encode())
            return json.loads(telemetry.recv(size))[command.partition(",")[0]]

        families = re.findall(r"^# TYPE (\w+) (\w+)", metrics.text, re.M)
        names = [name + "_bucket" * (kind == "histogram") for name, kind in families]
        assert ask("/ramjet/metrics") == names
        lags = ask("/ramjet/metric,rocketmq_consumer_lag_messages")
        assert lags.pop("count") == 2
        assert {row["consumer_group"]: row["value"] for row in lags.values()} == {
            "pulls": 8,
            "pops": 10,
        }
        stages = len(metrics.samples("ramjet_stage_seconds_bucket"))
        last = ask(f"/ramjet/metric,ramjet_stage_seconds_bucket,{stages - 1}")
        assert (last["count"], last[str(stages - 1)]["le"]) == (stages, "+Inf")
        assert ask("/ramjet/metric,no_such_metric") is None


@pytest.mark.ramjet_only("Apache's broker does not speak Kafka's protocol")
def test_kafkas_batches_count_as_their_messages(stage):
    with stage.own_broker() as broker, Wire(broker) as wire, KafkaWire(broker) as kafka:
        wire.create_topic("T", 1)
        assert kafka.produce("T", batch([b"x" * 900] * 5)).error == 0
        assert kafka.fetch("T", 1).error == 0
        metrics = broker.metrics()
        assert metrics.total("rocketmq_messages_in_total", topic="T") == 5
        assert metrics.total("rocketmq_message_size_bucket", le="1024.0") == 5
        assert metrics.total("ramjet_messages_delivered_total") == 4
        assert metrics.total("rocketmq_rpc_latency_milliseconds_count", protocol_type="kafka") == 2
        shown = get(broker, "/api/messages?topic=T&offset=2").json()["messages"]
        assert [(each["offset"], each["bytes"]) for each in shown] == [(2, 900), (3, 900), (4, 900)]


@contextmanager
def frozen(pid, name):
    """Holds one of the broker's threads still, as a debugger would."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    tasks = Path(f"/proc/{pid}/task").iterdir()
    thread = next(int(task.name) for task in tasks if (task / "comm").read_text() == name + "\n")
    assert ptrace(seize, thread, None, None) == ptrace(interrupt, thread, None, None) == 0
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        assert ptrace(detach, thread, None, None) == 0


@pytest.mark.own_core_plan
@pytest.mark.long_on("five-threads")
def test_a_core_that_hangs_fails_the_checks_but_not_a_scrape(stage):
    with stage.own_broker({"metrics.stall_timeout": "1s"}) as broker:
        with frozen(broker.process.pid, "rj-core-0"):
            eventually(lambda: broker.metrics().total("ramjet_healthy") == 0, "a bad scrape")
            for path in ("/healthz", "/readyz"):
                assert get(broker, path)[:2] == (503, "Unhealthy: core 0 does not run.\n")
        eventually(lambda: get(broker, "/healthz").status == 200, "health")
        broker.metrics().samples("rocketmq_storage_message_reserve_time_milliseconds")


@pytest.mark.own_core_plan
@pytest.mark.long_on("five-threads")
def test_a_stopping_broker_is_healthy_but_not_ready(stage):
    with stage.own_broker() as broker, Wire(broker) as wire:
        assert [get(broker, path)[:2] for path in ("/healthz", "/readyz")] == [(200, "ok\n")] * 2
        # Replies that nobody reads make the stop take three seconds.
        wire.store("large", b"x" * 3_000_000)
        wire.connection.send(*[requests.pull("large", "slow", 0)] * 8)
        eventually(lambda: broker.metrics().total("ramjet_messages_delivered_total") > 1, "pulls")
        broker.process.send_signal(signal.SIGTERM)
        eventually(lambda: get(broker, "/readyz")[:2] == (503, "The broker is stopping.\n"), "503")
        assert get(broker, "/healthz").status == 200
        broker.stop()
