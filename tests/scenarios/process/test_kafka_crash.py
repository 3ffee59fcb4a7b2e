"""An idempotent producer whose responses are lost."""

import pytest

from support import kafka_wire
from support.kafka_wire import LATEST, PRODUCE, KafkaWire, batch
from support.stage import CORE_PLANS
from support.waiting import eventually

pytestmark = pytest.mark.ramjet_only("Apache RocketMQ does not speak Kafka's protocol")


@pytest.mark.own_core_plan
def test_a_batch_sent_again_is_stored_once_also_after_kill_9(stage):
    with stage.own_broker(CORE_PLANS["five-threads"]) as broker:
        with KafkaWire(broker) as kafka, KafkaWire(broker) as unread:
            kafka.metadata(["orders"], create=True)
            producer = kafka.producer_id()
            batches = [batch([b"%d" % n] * 2, producer=(producer, 0, 2 * n)) for n in range(5)]
            unread.send(PRODUCE, kafka_wire.produce("orders", batches[0]))
            eventually(lambda: kafka.offset_at("orders", LATEST).offset == 2, "the first batch")
            assert kafka.produce("orders", batches[0]).offset == 0
            for each in batches[1:]:
                unread.send(PRODUCE, kafka_wire.produce("orders", each))
            broker.kill()
        broker.settings |= CORE_PLANS["one-core"]
        broker.start()
        with KafkaWire(broker) as kafka:
            assert [kafka.produce("orders", each).offset for each in batches] == [0, 2, 4, 6, 8]
            values = [record.value for record in kafka.records("orders")]
            assert values == [b"%d" % (n // 2) for n in range(10)]
            assert kafka.producer_id() != producer
