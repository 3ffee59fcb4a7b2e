"""Rounds of faults in a group on machines of its own, under real Java clients."""

import collections
import itertools
import random
import time
from contextlib import ExitStack

import pytest

from harness import steady
from harness.etcd import etcd_program
from harness.steady import Prober, SteadyClient
from support.mischief import Mischief, draw_faults
from support.replicas import Census, on_machines, stop_and_compare_logs
from support.waiting import eventually
from support.wire import Wire

pytestmark = pytest.mark.ramjet_only("replica groups are Ramjet's own")

QUEUES = 4
ROCKETMQ = {**steady.ROCKETMQ_PROMPT, "mqClientApiTimeout": "3000"}
# The producer never gives up, so every one of its messages must be stored.
KAFKA = {**steady.KAFKA_PROMPT, "delivery.timeout.ms": "3600000", "session.timeout.ms": "6000"}


@pytest.fixture
def programs():
    """As a fixture, so that `--setup-only` fetches them, and etcd."""
    etcd_program()
    return steady.java_rocketmq(), steady.java_kafka()


def start_clients(stack, replicas, programs, directory):
    def start(program, name, servers, pause_ms, settings):
        topics = {"send_topic": name, "read_topic": name}
        return stack.enter_context(
            SteadyClient(
                program, directory / name, servers, **topics, pause_ms=pause_ms, settings=settings
            )
        )

    with Wire(replicas.leader()) as wire:
        for topic in ("rocketmq", "kafka", "probes"):
            wire.create_topic(topic, QUEUES)
    return (
        start(programs[0], "rocketmq", replicas.nameservers, 20, ROCKETMQ),
        start(programs[1], "kafka", replicas.bootstrap_servers, 8, KAFKA),
        stack.enter_context(Prober(replicas.members, "probes", 25)),
    )


def wait_for_more(replicas, clients, kind):
    goals = {client: len(client.events(kind)) + 10 for client in clients}
    for client, goal in goals.items():
        replicas.wait_for(
            lambda client=client, goal=goal: len(client.events(kind)) >= goal,
            f"the {client.topic} client to have {kind} more",
        )


def check_client(wire, client):
    census = Census(wire, client.topic, QUEUES)

    def unread():
        return census.numbers - {event.number for event in client.events("got")}

    eventually(lambda: not unread(), lambda: f"{len(unread())} more of {client.topic} to be read")
    census.check(client.events("sent"), "acknowledged")
    census.check(client.events("got"), "delivered")
    counts = (f"{kind} {len(client.events(kind))}" for kind in ("sent", "failed", "got"))
    print(f"{client.topic}: {', '.join(counts)}, stored {sum(map(len, census.queues))}")
    return census


def test_no_fault_loses_an_acknowledged_message_or_gives_an_offset_twice(
    stage, programs, seed, tmp_path, request
):
    dice, started = random.Random(seed), time.monotonic()
    rounds = request.config.getoption("fault_rounds")
    rounds = rounds or (200 if request.config.getoption("long") else 8)
    faults = list(itertools.islice(draw_faults(dice), rounds))
    settings = {"store.checkpoint_size": "16MiB"}
    with on_machines(stage, tmp_path, settings) as (replicas, switch), ExitStack() as stack:
        replicas.start()
        rocketmq, kafka, prober = start_clients(stack, replicas, programs, tmp_path)
        wait_for_more(replicas, [rocketmq, kafka], "got")

        mischief = Mischief(replicas, switch, dice, lambda: len(prober.sent))
        for number, fault in enumerate(faults, 1):
            print(f"{time.strftime('%T')} round {number}: {fault.__name__}", flush=True)
            mischief.strike(fault)
            mischief.mend()
            replicas.etcd.start()
            replicas.settle()
            wait_for_more(replicas, [rocketmq, kafka], "sent")

        for client in (rocketmq, kafka, prober):
            client.stop_sending()
        with Wire(replicas.settle()) as wire:
            Census(wire, prober.topic, 1).check_prober(prober)
            check_client(wire, rocketmq)
            census = check_client(wire, kafka)
        assert kafka.events("failed") == []
        count = len(kafka.events("sent"))
        assert census.queues == [list(range(queue, count, QUEUES)) for queue in range(QUEUES)]

        stack.close()
        epoch = replicas.charter().epoch
        log_bytes = stop_and_compare_logs(replicas)
    print(f"probes: sent {len(prober.sent)}, refused {len(prober.refused)}")
    print(dict(collections.Counter(fault.__name__ for fault in faults)))
    print(f"{epoch} epochs, {log_bytes} bytes of log, {time.monotonic() - started:.0f} s")
