"""SASL and TLS, with the Java client and kcat."""

from contextlib import contextmanager

import pytest

from harness import certificates
from support.accounts import add_account, guarded_broker
from support.concurrent import CONCURRENT
from support.driver import ClientError
from support.kafka_app import JAVA_4, KafkaApp, each_client, spread, values
from support.wire import Wire

pytestmark = [
    *CONCURRENT,
    pytest.mark.ramjet_only("Apache Kafka keeps its accounts in another way"),
    each_client([JAVA_4, "kcat"]),
]


@contextmanager
def guarded_app(stage, client):
    """Its account may use its topic and group. The broker takes plain connections and TLS."""
    broker = guarded_broker(stage, {"tls.mode": "optional"})
    authority = certificates.authority(broker.directory)
    broker.settings |= authority.issue("broker", broker.host).ramjet_settings()
    with stage.running(broker), Wire(broker) as wire, KafkaApp(stage, client, broker) as app:
        app.create_topic()
        rules = {f"Topic:{app.topic}": "Pub,Sub", "Group:kafka*": "Sub"}
        app.options["account"] = add_account(wire, rules)
        yield app, str(authority.path)


def test_every_mechanism_logs_in_with_and_without_tls(stage, client):
    with guarded_app(stage, client) as (app, authority):
        sent = []
        for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"):
            for trust in (None, authority):
                app.options |= {"mechanism": mechanism, "authority": trust}
                app.produce(records := spread(1, f"{mechanism} {trust}"))
                sent += records
        assert values(app.consumer().receive(len(sent))) == values(sent)

        name, _ = app.options["account"]
        with pytest.raises(ClientError, match=r"(?i)authentication"):
            app.produce(spread(1), account=(name, "wrong"))
        app.topic = "forbidden"
        with pytest.raises(ClientError, match=r"(?i)authoriz"):
            app.produce(spread(1))
