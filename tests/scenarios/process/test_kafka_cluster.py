"""Two ramjetd as one Kafka cluster, used through kcat."""

import json
import subprocess

import pytest

from harness.process import Process
from support.waiting import PATIENCE_SECONDS, eventually
from support.wire import Wire

pytestmark = pytest.mark.own_core_plan

TOPIC = "orders"
QUICK = [
    "-Xreconnect.backoff.max.ms=200",
    "-Xtopic.metadata.refresh.interval.ms=300",
    "-Xheartbeat.interval.ms=200",
    "-Xauto.commit.interval.ms=100",
    "-Xfetch.wait.max.ms=50",
    "-Xauto.offset.reset=earliest",
]


def command(broker, *arguments):
    return ["kcat", "-F", "/dev/null", "-b", str(broker.kafka), *arguments]


def kcat(broker, *arguments, text=""):
    return subprocess.run(
        command(broker, *arguments),
        input=text,
        capture_output=True,
        text=True,
        check=True,
        timeout=PATIENCE_SECONDS,
    ).stdout


def picture(broker):
    """The brokers by id, the controller, and each partition's leader."""
    told = json.loads(kcat(broker, "-L", "-J", "-m", str(PATIENCE_SECONDS)))
    leaders = [
        partition["leader"]
        for topic in told["topics"]
        if topic["topic"] == TOPIC
        for partition in topic["partitions"]
    ]
    return {each["id"]: each["name"] for each in told["brokers"]}, told["controllerid"], leaders


def wait_for_leaders(brokers, leaders):
    expected = ({i + 1: str(each.kafka) for i, each in enumerate(brokers)}, 1, leaders)
    for broker in brokers:
        eventually(lambda at=broker: picture(at) == expected, lambda at=broker: picture(at))


def produce(broker, word, partitions):
    """Sends one record to each partition, and returns the lines that a consumer prints."""
    for partition in partitions:
        kcat(broker, "-P", "-t", TOPIC, f"-p{partition}", "-Xenable.idempotence=true", text=word)
    return {f"{partition} {word}" for partition in partitions}


def consumer():
    return ["-G", "billing", *QUICK, "-u", "-E", "-f", "%p %s\n", TOPIC]


def test_a_group_reads_both_brokers_and_keeps_its_place_when_either_restarts(stage, tmp_path):
    settings = {"kafka.controller": "left", "kafka.initial_rebalance_delay": "0s"}
    left, right = both = [stage.new_broker(settings, name=name) for name in ("left", "right")]
    right.joins = [left.nameserver]
    with stage.running(left), stage.running(right):
        for broker in both:
            with Wire(broker) as wire:
                wire.create_topic(TOPIC, 2)
        wait_for_leaders(both, [1, 1, 2, 2])
        sent = produce(left, "first", range(4))
        with Wire(right) as wire:
            assert wire.bodies(TOPIC, 1) == [b"first"]

        members = [Process(command(at, *consumer()), tmp_path / at.name) for at in both]

        def wait_until_read():
            def read():
                return {line for each in members for line in each.stdout().splitlines()}

            eventually(lambda: read() == sent, lambda: f"{sent}, with {read()}")

        try:
            wait_until_read()
            right.stop()
            wait_for_leaders([left], [1, 1, -1, -1])
            right.start()
            wait_for_leaders(both, [1, 1, 2, 2])
            sent |= produce(right, "second", [0, 3])
            wait_until_read()

            left.kill()
            sent |= produce(right, "alone", [2])
            left.start()
            with Wire(left) as wire:
                wire.create_topic(TOPIC, 3)
            wait_for_leaders(both, [1, 1, 2, 2, 1])
            sent |= produce(right, "third", [1, 4])
            wait_until_read()
        finally:
            for member in members:
                member.terminate(PATIENCE_SECONDS)

        # A member may leave before its last commit, so one more reads to the end and commits.
        kcat(right, "-e", *consumer())
        left.kill()
        left.start()
        last = produce(right, "last", [3])
        assert set(kcat(right, "-e", *consumer()).splitlines()) == last
