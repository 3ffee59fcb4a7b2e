"""Kafka's command-line programs."""

import re

import pytest

from support.kafka_tools import KafkaTools
from support.mqadmin import rows
from support.stage import unique
from support.waiting import eventually

pytestmark = pytest.mark.long_on("apache", "five-threads")


@pytest.fixture(scope="module")
def kafka(stage):
    tools = KafkaTools(stage.kafka_broker)
    yield tools
    tools.close()


def shows(kafka, line, text):
    """Apache Kafka's broker learns of a change a moment after it is confirmed."""
    eventually(lambda: text in kafka.attempt(line)[1], f"{text!r} from {line}")


@pytest.fixture
def orders(kafka):
    """A new topic of two partitions."""
    name = unique("eu.orders")
    kafka(f"topics --create --topic {name} --partitions 2")
    shows(kafka, f"get-offsets --topic {name}", f"{name}:0:0\n{name}:1:0")
    return name


def test_topics_are_created_described_grown_and_deleted(kafka, orders):
    assert orders in kafka("topics --list").split()
    status, output = kafka.attempt(f"topics --create --topic {orders}")
    assert status == 1 and "already exists" in output
    kafka(f"topics --alter --topic {orders} --partitions 3")
    shows(kafka, f"topics --describe --topic {orders}", "PartitionCount: 3")
    assert kafka.attempt(f"topics --alter --topic {orders} --partitions 1")[0] == 1
    kafka(f"topics --delete --topic {orders}")
    eventually(lambda: orders not in kafka("topics --list").split(), "the topic to go")


def test_configs_are_set_shown_and_removed(kafka, orders):
    configs = f"configs --entity-type topics --entity-name {orders}"
    kafka(f"{configs} --alter --add-config retention.ms=7200000")
    shows(kafka, f"{configs} --describe", "retention.ms=7200000")
    assert "cleanup.policy=delete" in kafka(f"{configs} --describe --all")
    kafka(f"{configs} --alter --delete-config retention.ms")
    eventually(lambda: "retention.ms" not in kafka(f"{configs} --describe"), "the default")
    assert "num.partitions=" in kafka("configs --broker 1 --describe --all")


def test_the_console_programs_exchange_lines_and_their_group_is_managed(kafka, orders, group):
    lines = [f"k{n}\tgröße {n}" for n in range(10)]
    kafka(f"console-producer --topic {orders} --reader-property parse.key=true", "\n".join(lines))
    consume = f"console-consumer --topic {orders} --group {group} --from-beginning"
    consume += " --formatter-property print.key=true --max-messages 10"
    assert set(lines) <= set(kafka(consume).splitlines())

    def lag():
        table = rows(kafka(f"consumer-groups --describe --group {group}"), group)
        assert [columns[0] for columns in table] == [orders] * 2
        return sum(int(columns[4]) for columns in table)

    assert group in kafka("consumer-groups --list").split()
    assert "Empty" in kafka(f"consumer-groups --describe --state --group {group}")
    assert lag() == 0
    on_topic = f"--group {group} --topic {orders}"
    kafka(f"consumer-groups --reset-offsets --to-earliest --execute {on_topic}")
    assert lag() == 10
    assert kafka(f"consumer-groups --delete-offsets {on_topic}").count("Successful") == 2
    kafka(f"consumer-groups --reset-offsets --to-latest --execute {on_topic}")
    assert "successful" in kafka(f"consumer-groups --delete --group {group}")
    assert group not in kafka("consumer-groups --list").split()


def test_the_perf_test_programs_move_every_record(kafka, orders, group):
    sent = kafka(
        f"producer-perf-test --topic {orders} --num-records 5000 --record-size 1024 --throughput -1"
    )
    assert re.search(r"^5000 records sent", sent, re.MULTILINE)
    read = kafka(
        f"consumer-perf-test --topic {orders} --group {group} --num-records 5000 --timeout 60000"
    )
    assert read.split("\n")[1].split(", ")[4] == "5000"
