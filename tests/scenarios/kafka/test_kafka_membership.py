"""Consumer groups, on each client's default settings."""

import pytest

from support.concurrent import CONCURRENT
from support.kafka_app import (
    JAVA_3,
    JAVA_4,
    PARTITIONS,
    KafkaApp,
    each_client,
    spread,
    values,
    wait_for_shares,
)
from support.waiting import eventually

pytestmark = CONCURRENT

MODERN = [JAVA_4, JAVA_3, "kcat", "franz-go"]


@each_client()
def test_a_group_goes_on_where_it_stopped_and_another_starts_anew(stage, client):
    with KafkaApp(stage, client) as app:
        app.create_topic()
        before, after = spread(20, "before"), spread(20, "after")
        app.produce(before)
        first = app.consumer()
        first.receive(20)
        first.close()
        app.produce(after)
        assert values(app.consumer().receive(20)) == values(after)
        other = app.consumer(group=f"{app.group}.other")
        assert values(other.receive(40)) == values(before + after)


@each_client()
def test_members_share_the_partitions_and_take_over_from_one_that_leaves(stage, client):
    with KafkaApp(stage, client) as app:
        app.create_topic()
        stays, leaves = app.consumer(), app.consumer()
        wait_for_shares(stays, leaves)
        app.produce(shared := spread(20, "shared"))
        assert values(stays.receive(10) + leaves.receive(10)) == values(shared)
        assert {each.partition for each in leaves.received} == leaves.partitions
        leaves.close()
        wait_for_shares(stays)
        app.produce(later := spread(20, "later"))
        eventually(lambda: set(values(later)) <= set(values(stays.take().received)), "the rest")
        assert not set(values(leaves.received)) & set(values(stays.received))


@each_client(MODERN)
def test_a_cooperative_member_gives_up_only_what_moves(stage, client):
    with KafkaApp(stage, client) as app:
        app.create_topic()
        first = app.consumer(cooperative=True)
        wait_for_shares(first)
        second = app.consumer(cooperative=True)
        wait_for_shares(first, second)
        assert sorted(first.revoked) == sorted(second.partitions)
        app.produce(sent := spread(20))
        assert values(first.receive(10) + second.receive(10)) == values(sent)


@each_client(MODERN)
def test_a_static_member_comes_back_to_its_partitions_without_a_rebalance(stage, client):
    with KafkaApp(stage, client) as app:
        app.create_topic()
        steady = app.consumer(instance="steady")
        wait_for_shares(steady)
        restarts = app.consumer(instance="restarts")
        wait_for_shares(steady, restarts)
        revoked = list(steady.revoked)
        restarts.close()
        again = app.consumer(instance="restarts")
        wait_for_shares(steady, again)
        app.produce(sent := spread(20))
        assert values(steady.receive(10) + again.receive(10)) == values(sent)
        assert (again.partitions, steady.revoked) == (restarts.partitions, revoked)


@pytest.mark.ramjet_only("Apache Kafka takes long to restart, which proves nothing here")
@each_client()
def test_a_group_outlives_a_crash_of_its_broker(stage, client):
    with stage.own_broker() as broker, KafkaApp(stage, client, broker) as app:
        app.create_topic()
        app.produce(spread(PARTITIONS, "committed"))
        first = app.consumer()
        first.receive(PARTITIONS)
        first.close()
        member = app.consumer()
        app.produce(before := spread(PARTITIONS, "before"))
        member.receive(PARTITIONS)
        broker.kill()
        broker.start()
        app.produce(after := spread(PARTITIONS, "after"))
        eventually(lambda: set(values(after)) <= set(values(member.take().received)), "the rest")
        assert set(values(member.received)) == set(values(before + after))
