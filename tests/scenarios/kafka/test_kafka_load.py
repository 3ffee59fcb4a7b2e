"""ramjet-perf, which is taken from beside ramjetd, on Kafka's protocol."""

import json
import subprocess

from harness.ramjet import ramjetd_path
from support.kafka_wire import KafkaWire
from support.stage import unique
from support.waiting import PATIENCE_SECONDS


def perf(broker, line):
    command = [ramjetd_path().with_name("ramjet-perf"), "--kafka", f"--broker={broker.kafka}"]
    return subprocess.run(
        [*command, "--json", *line.split()],
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )


def counted(broker, line):
    done = perf(broker, line)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)[line.split()[0]]["messages"]


def test_what_the_load_counts_is_what_the_broker_holds(stage):
    broker, topic = stage.kafka_broker, unique("load.records")
    assert "does not exist" in perf(broker, f"pull -t {topic}").stderr
    assert counted(broker, f"send -t {topic} -q 3 -c 2 --size 100 --count 30") == 30
    assert counted(broker, f"send -t {topic} -q 3 --batch 500 --count 9000") == 9000
    with KafkaWire(broker) as wire:
        assert [wire.fetch(topic, 0, index).end for index in range(3)] == [3010] * 3
    assert counted(broker, f"pull -t {topic} -q 3 -c 2") == 9030
    assert counted(broker, f"pull -t {topic} -q 3 --count 20k") >= 20_000
    assert "has only 3 partitions" in perf(broker, f"pull -t {topic}").stderr

    refused = perf(broker, f"send -t {topic} -q 3 --size 5MiB --count 1")
    (refusal,) = json.loads(refused.stdout)["send"]["refusals"]
    assert (refused.returncode, refusal["code"]) == (1, 10)
