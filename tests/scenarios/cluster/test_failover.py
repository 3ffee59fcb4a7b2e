"""What a new leader knows, and how clients find it."""

import time

import pytest

from harness.remoting import Connection
from harness.steady import Prober
from harness.stomp import StompSession
from support import deferred, requests
from support.accounts import ADMIN, add_account
from support.deferred import COMMIT, ILLEGAL_OPERATION, ROLLBACK
from support.kafka_wire import KafkaWire, batch
from support.pop import Popper, bodies
from support.replicas import PATIENT, Census, fail_over, stop_and_compare_logs, store, stored
from support.requests import Reply
from support.stage import unique
from support.waiting import eventually, now_ms
from support.wire import Wire, ok

pytestmark = pytest.mark.ramjet_only("replica groups are Ramjet's own")

NOT_LEADER_OR_FOLLOWER, NOT_ENOUGH_REPLICAS = 6, 19


def new_topic(replicas, queues=1):
    topic = unique("topic")
    with Wire(replicas.leader()) as wire:
        wire.create_topic(topic, queues)
    return topic


def test_topics_offsets_and_pop_leases_outlive_the_leader(replicas, group):
    topic, poppers = new_topic(replicas, 3), unique("poppers")
    store(replicas.leader(), topic, b"acked", b"lent", b"lapses", b"unread")
    with Wire(replicas.leader()) as wire:
        ok(wire.call(requests.update_group(group)))
        ok(wire.call(requests.commit(topic, group, 2)))
        popper = Popper(wire, topic, poppers, queueId=0)
        acked, lent, lapses = popper.take(maxMsgNums=3)
        popper.settle([acked])
        popper.renew(lapses, 1000)

    with Wire(fail_over(replicas)) as wire:
        assert wire.queue_data(topic) == (3, 3, 6)
        assert wire.committed(topic, group) == 2
        popper = Popper(wire, topic, poppers, queueId=0)
        again = popper.receive(2)
        assert sorted(bodies(again)) == [b"lapses", b"unread"]
        popper.settle([lent, *again])
        wire.wait_for_commits(topic, poppers, [4])


def test_a_transactions_first_outcome_is_final_on_the_next_leader(replicas, group):
    topic = new_topic(replicas)
    with Wire(replicas.leader()) as wire:
        committed, rolled_back, undecided = (
            ok(wire.call(deferred.half(topic, group, body))) for body in (b"1", b"2", b"3")
        )
        ok(wire.call(deferred.end(group, committed, COMMIT)))
        ok(wire.call(deferred.end(group, rolled_back, ROLLBACK)))

    with Wire(fail_over(replicas)) as wire:
        ok(wire.call(deferred.end(group, committed, COMMIT)))
        assert wire.call(deferred.end(group, rolled_back, COMMIT)).code == ILLEGAL_OPERATION
        ok(wire.call(deferred.end(group, undecided, COMMIT)))
        assert wire.bodies(topic) == [b"1", b"3"]


def test_a_kafka_batch_sent_again_to_the_next_leader_is_stored_once(replicas):
    topic = new_topic(replicas)
    with KafkaWire(replicas.leader()) as kafka:
        producer = kafka.producer_id()
        batches = [batch([b"%d" % n], producer=(producer, 0, n)) for n in range(3)]
        assert [kafka.produce(topic, each).offset for each in batches[:2]] == [0, 1]

    with KafkaWire(fail_over(replicas)) as kafka:
        assert [kafka.produce(topic, each).offset for each in batches] == [0, 1, 2]
        assert [record.value for record in kafka.records(topic)] == [b"0", b"1", b"2"]
        assert kafka.producer_id() != producer


def test_a_stomp_queue_keeps_what_was_not_acknowledged(replicas):
    queue = f"/queue/{unique('jobs')}"
    with StompSession.to(replicas.leader()) as session:
        session.send(queue, b"done")
        session.send(queue, b"open")
        session.subscribe(queue, {"ack": "client-individual"})
        done, _ = session.receive(), session.receive()
        session.call("ACK", {"id": done.headers["ack"]})
        leader = fail_over(replicas)

    with StompSession.to(leader) as session:
        session.send(queue, b"new")
        session.subscribe(queue)
        assert {session.receive().body, session.receive().body} == {b"open", b"new"}


def test_timers_fire_once_and_never_early_across_a_failover(replicas, request):
    count, span_ms = (10_000, 60_000) if request.config.getoption("long") else (1000, 3000)
    topic, other = new_topic(replicas), new_topic(replicas)
    delays = [100 + n * 37 % count * span_ms // count for n in range(count)]
    with Wire(replicas.leader()) as wire:
        ok(wire.call(deferred.timed(topic, b"distant", TIMER_DELAY_SEC="3600")))
        sends = [deferred.timed(topic, b"%d" % ms, TIMER_DELAY_MS=str(ms)) for ms in delays]
        for first in range(0, count, 250):
            for opaque in wire.connection.send(*sends[first : first + 250]):
                ok(wire.connection.reply(opaque))
        wire.wait_until_readable(topic, count // 2)

    with Prober(replicas.members, other, 20) as prober, Wire(fail_over(replicas)) as wire:
        records = wire.wait_for_records(topic, count)
        assert sorted(int(record.body) for record in records) == sorted(delays)
        assert all(now_ms() >= each.stored_ms >= each.born_ms + int(each.body) for each in records)
        assert len(deferred.pending_timers(wire, topic)) == 1
        prober.stop_sending()
        Census(wire, other, 1).check_prober(prober)


def test_every_member_sends_clients_to_the_leader(replicas):
    def leaders_named_by(member):
        with Wire(member) as wire, KafkaWire(member) as kafka:
            (data,) = wire.route(topic)["brokerDatas"]
            metadata = kafka.metadata([topic])
        ports = {each.id: each.port for each in metadata.brokers}
        partitions = metadata.topics[0].partitions
        return data["brokerAddrs"].get("0"), [ports.get(each.leader) for each in partitions]

    def all_name(leader):
        expected = (str(leader.remoting), [leader.kafka.port] * 2)
        eventually(
            lambda: all(leaders_named_by(member) == expected for member in replicas.running),
            lambda: f"{expected}, among {[leaders_named_by(each) for each in replicas.running]}",
        )

    topic = new_topic(replicas, 2)
    all_name(replicas.leader())
    fail_over(replicas)
    all_name(replicas.settle())


def test_a_follower_refuses_writes_and_names_the_leader(replicas, group):
    topic, leader, follower = new_topic(replicas), replicas.leader(), replicas.followers()[0]
    with Wire(follower) as wire, KafkaWire(follower) as kafka:
        for write in (
            requests.send(topic, b"misdirected"),
            requests.commit(topic, group, 0),
            requests.create_topic(unique("topic"), 1),
        ):
            reply = wire.call(write)
            assert reply.code == Reply.SERVICE_UNAVAILABLE
            assert str(leader.remoting) in reply.remark
        assert kafka.produce(topic, batch([b"misdirected"])).error == NOT_LEADER_OR_FOLLOWER
    assert stored(leader, topic) == []


def test_below_the_minimum_sends_are_refused_and_reads_go_on(replicas):
    topic, leader = new_topic(replicas), replicas.leader()
    first, second = replicas.followers()
    first.kill()
    store(leader, topic, b"on two")
    second.kill()
    replicas.wait_for(lambda: not leader.status()["accepts"], "the leader to notice")

    with Wire(leader) as wire, KafkaWire(leader) as kafka:
        reply = wire.call(requests.send(topic, b"on one"))
        assert reply.code == Reply.SERVICE_UNAVAILABLE
        assert "replicas" in reply.remark
        assert kafka.produce(topic, batch([b"on one"])).error == NOT_ENOUGH_REPLICAS
        assert wire.bodies(topic) == [b"on two"]

    first.start()
    assert store(replicas.leader(), topic, b"on two again") == [1]


def test_the_last_copies_are_waited_for_when_one_that_was_in_sync_is_wiped(replicas):
    topic, leader = new_topic(replicas), replicas.leader()
    behind, witness = replicas.followers()
    behind.kill()
    store(leader, topic, b"on two")
    witness.pause()
    leader.kill()
    witness.kill()
    epoch = replicas.charter().epoch

    leader.wipe()
    leader.start()
    behind.start()
    replicas.wait_for(lambda: behind.status().get("epoch"), f"{behind} to read the charter")
    time.sleep(1.5)
    assert replicas.charter().epoch == epoch

    witness.start()
    assert stored(replicas.settle(), topic) == [b"on two"]


def test_a_rolling_restart_under_load_loses_nothing(replicas):
    topic = new_topic(replicas)
    with Prober(replicas.members, topic, 1) as prober:
        for member in [replicas.leader(), *replicas.followers()]:
            goal = len(prober.sent) + 50
            eventually(lambda goal=goal: len(prober.sent) >= goal, "acknowledgements")
            member.restart()
            replicas.settle()
    with Wire(replicas.leader()) as wire:
        Census(wire, topic, 1).check_prober(prober)
    stop_and_compare_logs(replicas)


def test_accounts_and_their_rights_outlive_the_leader(stage):
    with stage.replica_group(PATIENT) as replicas:
        for member in replicas.members:
            member.require_accounts(ADMIN)
        replicas.start()
        topic = new_topic(replicas)
        with Wire(replicas.leader()) as wire:
            writer, reader = (add_account(wire, {f"Topic:{topic}": may}) for may in ("Pub", "Sub"))

        leader, codes = fail_over(replicas), []
        for account in (writer, reader, None):
            with Connection(leader.remoting, account=account) as connection:
                codes.append(connection.call(requests.send(topic, b"signed")).code)
        assert codes == [Reply.SUCCESS, Reply.NO_PERMISSION, Reply.NO_PERMISSION]
