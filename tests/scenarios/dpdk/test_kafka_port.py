"""A Kafka client over Ramjet's own TCP."""

import pytest

from support.kafka_app import KafkaApp, Record, spread, values

pytestmark = pytest.mark.dpdk_only


def test_kcat_produces_and_consumes_in_a_group(stage):
    with KafkaApp(stage, "kcat") as app:
        app.create_topic()
        app.produce(sent := [*spread(1000), Record(b"large" * 100_000, partition=0)])
        assert values(app.consumer().receive(len(sent))) == values(sent)
