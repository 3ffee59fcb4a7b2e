"""Leaders that write what nobody else receives, and a change of the charter that goes unheard."""

import threading

import pytest

from harness.steady import Prober
from support import requests
from support.relay import Relay
from support.replicas import (
    PATIENT,
    QUIET_SECONDS,
    Census,
    acknowledged,
    flushes,
    hosts,
    on_machines,
    start_led_by,
    stop_and_compare_logs,
    store,
    stored,
)
from support.waiting import eventually
from support.wire import Wire

pytestmark = pytest.mark.ramjet_only("replica groups are Ramjet's own")

TOPIC = "orders"
SLOW = pytest.mark.long_on("one-core", "five-threads")
DOOMED = b"never replicated " * 500


def count_doomed(member):
    return sum(data.count(DOOMED) for _, data in flushes(member))


def write_tail(wire, count=100):
    """Returns once the leader's own disk has sends that its followers cannot get."""
    wire.connection.send(*[requests.send(TOPIC, DOOMED)] * count)
    eventually(lambda: count_doomed(wire.broker) > 0, "the tail to be written")


def test_an_isolated_leader_acknowledges_nothing_and_its_tail_never_returns(stage, tmp_path):
    with on_machines(stage, tmp_path, {"cluster.patience": "3s"}) as (replicas, switch):
        replicas.start()
        old = replicas.leader()
        store(old, TOPIC, b"before")
        with Wire(old) as wire:
            assert wire.max_offset(TOPIC) == 1
            switch.cut([old.host], set(switch.hosts) - {old.host, switch.here})
            write_tail(wire)
            assert store(replicas.leader(other_than=old), TOPIC, b"after") == [1]
            switch.heal()
            assert acknowledged(wire.connection) == []

        # Far less has been written since than it has just discarded.
        replicas.settle()
        old.kill()
        assert count_doomed(old) == 0
        replicas.start()
        if replicas.leader() is not old:
            replicas.hand_over(old)
        assert stored(replicas.leader(), TOPIC) == [b"before", b"after"]
        stop_and_compare_logs(replicas)


def test_a_leader_that_reaches_only_etcd_gives_way(stage, tmp_path):
    with on_machines(stage, tmp_path) as (replicas, switch):
        replicas.start()
        old = replicas.leader()
        store(old, TOPIC, b"before")
        switch.cut([old.host], hosts(replicas.followers()))
        assert store(replicas.leader(other_than=old), TOPIC, b"after") == [1]


@pytest.mark.parametrize("first_back", ["followers", pytest.param("leader", marks=SLOW)])
def test_after_all_die_with_an_unreplicated_tail_no_offset_names_two_messages(
    stage, tmp_path, first_back
):
    with on_machines(stage, tmp_path, PATIENT) as (replicas, switch):
        replicas.start()
        old, followers = replicas.leader(), replicas.followers()
        store(old, TOPIC, b"before")
        with Wire(old) as wire:
            switch.cut([old.host], hosts(followers))
            write_tail(wire)
            assert wire.max_offset(TOPIC) == 1
            for member in followers:
                member.pause()
            for member in (old, *followers):
                member.kill()
            assert acknowledged(wire.connection) == []
        switch.heal()

        if first_back == "leader":
            old.start()
            assert replicas.leader(accepting=False) is old
        for member in followers:
            member.start()
        (offset,) = store(replicas.leader(), TOPIC, b"after")
        replicas.start()
        seen = stored(replicas.leader(), TOPIC)
        assert seen == [b"before", *[DOOMED] * (offset - 1), b"after"]
        replicas.leader().kill()
        replicas.start()
        assert stored(replicas.leader(), TOPIC) == seen
        stop_and_compare_logs(replicas)


def test_acknowledgements_wait_for_a_joining_member_from_the_moment_it_is_proposed(stage):
    armed, deaf = threading.Event(), threading.Event()

    def passes():
        """Nothing does, from etcd's reply to the change on."""
        if armed.is_set() and joiner.member_name in replicas.charter().in_sync:
            deaf.set()
        return not deaf.is_set()

    with Relay(passes) as relay, stage.replica_group(PATIENT) as replicas:
        leader, follower, joiner = replicas.members
        replicas.etcd.start()
        relay.start(replicas.etcd.addresses[0])
        leader.settings["cluster.etcd"] = str(relay.address)
        start_led_by(replicas, leader)
        joiner.kill()
        store(leader, TOPIC, b"-1 ")
        assert joiner.member_name not in replicas.charter().in_sync

        with Prober([leader], TOPIC, 2) as prober, Wire(leader) as wire:
            armed.set()
            joiner.start()
            replicas.wait_for(deaf.is_set, "the proposal")
            joiner.pause()
            wire.connection.send(requests.send(TOPIC, b"-2 "))
            wire.connection.collect(QUIET_SECONDS)
            assert wire.connection.replies == {}
            follower.pause()
            for member in (leader, joiner, follower):
                member.kill()

        # The charter lets the joiner lead, so it must have all that was acknowledged.
        joiner.start()
        assert replicas.leader(accepting=False) is joiner
        armed.clear()
        deaf.clear()
        replicas.start()
        with Wire(replicas.leader()) as wire:
            Census(wire, TOPIC, 1).check_prober(prober)
        stop_and_compare_logs(replicas)
