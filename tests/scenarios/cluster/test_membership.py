"""How a store comes into a group or leaves it, and what is left to do after a disaster."""

import shutil
import socket
import time
from contextlib import ExitStack

import pytest

from harness import HarnessError
from support import requests
from support.cli import Cli
from support.replicas import (
    PATIENT,
    QUIET_SECONDS,
    fail_over,
    start_led_by,
    stop_and_compare_logs,
    store,
    stored,
    wait_to_log,
)
from support.waiting import eventually
from support.wire import Wire, ok

pytestmark = pytest.mark.ramjet_only("replica groups are Ramjet's own")

TOPIC = "orders"


def lone_broker_on(stage, member):
    return stage.new_broker({"store.dir": str(member.store_directory)})


def fill_alone(stage, member, body):
    with lone_broker_on(stage, member) as broker:
        store(broker, TOPIC, body)


def test_a_lone_brokers_store_founds_a_group_and_can_leave_it_only_on_purpose(stage):
    with stage.replica_group(PATIENT) as replicas:
        founder = replicas.members[0]
        fill_alone(stage, founder, b"alone")
        replicas.etcd.start()
        start_led_by(replicas, founder)
        store(founder, TOPIC, b"together")
        assert stored(fail_over(replicas), TOPIC) == [b"alone", b"together"]

        with pytest.raises(HarnessError, match="membership"), lone_broker_on(stage, founder):
            pass
        (founder.store_directory / "membership").unlink()
        with lone_broker_on(stage, founder) as broker:
            assert stored(broker, TOPIC) == [b"alone", b"together"]


def test_joining_a_group_never_wipes_a_store_that_is_not_its_own(stage):
    with stage.replica_group(PATIENT, size=2) as replicas:
        replicas.start()
        store(replicas.leader(), TOPIC, b"the group's")
        stranger = replicas.add_member()
        fill_alone(stage, stranger, b"its own")
        stranger.start()
        assert stranger.process.wait(60) == 1
        stranger.abandon()
        assert "not this replica group's" in stranger.process.stderr()
        with lone_broker_on(stage, stranger) as broker:
            assert stored(broker, TOPIC) == [b"its own"]
        assert stored(replicas.settle(), TOPIC) == [b"the group's"]

        stranger.wipe()
        with lone_broker_on(stage, stranger):
            pass  # As the package does when it is installed.
        stranger.start()
        replicas.settle()
        assert stranger.member_name in replicas.charter().in_sync


def test_connections_that_prove_nothing_give_way_to_a_follower(stage):
    with stage.replica_group(PATIENT) as replicas, ExitStack() as sockets:
        replicas.start()
        leader, (returning, _) = replicas.leader(), replicas.followers()
        returning.kill()

        def connect_from(host):
            return sockets.enter_context(socket.create_connection(leader.link, 60, (host, 0)))

        slow = connect_from("127.0.0.2")
        crowd = [connect_from("127.0.0.3") for _ in range(100)]
        assert [each.recv(1) for each in crowd[:30]] == [b""] * 30
        store(leader, TOPIC, b"crowded")
        returning.start()
        replicas.settle()
        assert returning.member_name in replicas.charter().in_sync

        slow.setblocking(False)
        with pytest.raises(BlockingIOError):
            slow.recv(1)  # The oldest of all, but the only one from its host.
        leader.stop()


def test_a_new_machine_copies_a_log_that_retention_has_trimmed_and_thinned(stage, group):
    settings = {**PATIENT, "store.retention": "100ms", "store.checkpoint_size": "8MiB"}
    with stage.replica_group(settings) as replicas:
        replicas.start()
        leader, (behind, lost) = replicas.leader(), replicas.followers()
        behind.kill()
        with Wire(leader) as wire:
            wire.create_topic(TOPIC, 1)
            ok(wire.call(requests.update_group(group)))
            ok(wire.call(requests.commit(TOPIC, group, 0)))
            awaited = [b"awaited %d" % number for number in range(3)]
            for body in awaited:
                store(leader, TOPIC, body)
                store(leader, "bulk", *[bytes(1 << 20)] * 34)

            def first_kept():
                return ok(wire.call(requests.min_offset("bulk"))).number("offset")

            eventually(lambda: first_kept() > 64, "retention to pass what the follower has")

        lost.stop()
        new = replicas.add_member()
        behind.start()
        new.start()
        replicas.settle()
        Cli(leader)("cluster", "forget", lost.member_name, "--yes")
        assert replicas.charter().seats == {each.member_name for each in (leader, behind, new)}

        for member in (behind, new):
            replicas.hand_over(member)
            with Wire(member) as wire:
                assert wire.bodies(TOPIC) == awaited
                assert wire.committed(TOPIC, group) == 0
                assert wire.max_offset("bulk") == 3 * 34
                assert ok(wire.call(requests.min_offset("bulk"))).number("offset") > 64
            replicas.settle()


def test_force_epoch_lets_a_member_that_is_behind_take_over_from_that_epoch_only(stage):
    with stage.replica_group(PATIENT) as replicas:
        replicas.start()
        leader, (survivor, other) = replicas.leader(), replicas.followers()
        store(leader, TOPIC, b"kept")
        survivor.kill()
        store(leader, TOPIC, b"lost with both disks")
        other.pause()
        for member in (leader, other):
            member.kill()
            member.wipe()
        epoch = replicas.charter().epoch

        survivor.settings["cluster.force_epoch"] = str(epoch + 5)
        survivor.start()
        replicas.wait_for(lambda: survivor.status().get("epoch"), "it to read the charter")
        time.sleep(QUIET_SECONDS)
        assert replicas.charter().epoch == epoch

        survivor.settings["cluster.force_epoch"] = str(epoch)
        survivor.restart()
        replicas.start()
        assert stored(replicas.leader(), TOPIC) == [b"kept"]
        stop_and_compare_logs(replicas)


@pytest.mark.long_on("one-core", "five-threads")
def test_a_leader_restored_while_all_were_down_costs_nothing_acknowledged(stage, tmp_path):
    with stage.replica_group(PATIENT, size=2) as replicas:
        replicas.start()
        leader, (follower,) = replicas.leader(), replicas.followers()
        store(leader, TOPIC, b"backed up")
        leader.pause()
        shutil.copy(leader.store_directory / "membership", tmp_path)
        with (log := min(leader.store_directory.glob("*.log"))).open("rb") as segment:
            backup = segment.read(1 << 20)
        leader.resume()
        for body in b"later", b"last":
            store(leader, TOPIC, body)
        follower.kill()
        leader.kill()
        leader.wipe()
        leader.store_directory.mkdir(0o700, exist_ok=True)
        shutil.copy(tmp_path / "membership", leader.store_directory)
        log.write_bytes(backup)

        epoch = replicas.charter().epoch
        leader.start()
        replicas.wait_for(lambda: replicas.charter().epoch > epoch, "the restored store to lead")
        follower.start()
        wait_to_log(follower, "lacks messages that were acknowledged")
        leader.kill()
        replicas.wait_for(lambda: replicas.charter().leader == follower.member_name, "a failover")
        leader.start()
        assert stored(replicas.settle(), TOPIC) == [b"backed up", b"later", b"last"]


def test_the_leader_serves_while_etcd_is_away_and_the_group_outlives_etcds_data(stage):
    with stage.replica_group({"cluster.patience": "10m"}) as replicas:
        replicas.start()
        leader = replicas.leader()
        replicas.etcd.kill()
        replicas.wait_for(lambda: not leader.status()["etcd"], "the leader to miss etcd")
        time.sleep(2.5)  # Longer than its lease.
        assert store(leader, TOPIC, b"without etcd") == [0]
        replicas.etcd.start()
        assert store(replicas.settle(), TOPIC, b"with etcd") == [1]

        leader = replicas.leader()
        replicas.stop()
        replicas.etcd.wipe()
        replicas.etcd.start()
        leader.start()
        wait_to_log(leader, "cluster.force_epoch")
        assert replicas.charter().epoch == 0
        leader.settings["cluster.force_epoch"] = "0"
        leader.restart()
        replicas.start()
        assert stored(fail_over(replicas), TOPIC) == [b"without etcd", b"with etcd"]


def test_two_groups_that_register_with_each_other_show_each_others_leaders(stage):
    def masters(member):
        with Wire(member) as wire:
            brokers = wire.route(TOPIC)["brokerDatas"]
        return {each["brokerName"]: each["brokerAddrs"].get("0") for each in brokers}

    def all_name_both_leaders():
        expected = {each.name: str(each.leader().remoting) for each in (one, two)}
        members = one.running + two.running
        eventually(
            lambda: all(masters(member) == expected for member in members),
            lambda: f"{expected}, among {[masters(member) for member in members]}",
        )

    with (
        stage.replica_group(PATIENT) as one,
        stage.replica_group(PATIENT, size=2, name="broker-b", etcd=one.etcd) as two,
    ):
        for member in one.members + two.members:
            member.settings["broker.nameservers"] = f"{one.nameservers};{two.nameservers}"
        for each in (one, two):
            each.start()
            store(each.leader(), TOPIC, each.name.encode())
        all_name_both_leaders()
        fail_over(one)
        one.settle()
        all_name_both_leaders()
        two.hand_over()
        two.settle()
        all_name_both_leaders()
