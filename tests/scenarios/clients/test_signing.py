"""The real clients, signing as accounts that have only Pub and Sub on their own names."""

import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from support import requests
from support.accounts import add_account, guarded_broker
from support.app import App, Message, texts
from support.driver import ClientError
from support.stage import unique
from support.waiting import eventually
from support.wire import ok

TRACE_TOPIC = "RMQ_SYS_TRACE_TOPIC"


def send_consume_and_retry(app):
    # Makes the retry topic, which a Go consumer would take 30 seconds to notice.
    ok(app.wire.call(requests.heartbeat("earlier", app.group, {app.topic: "*"})))
    ok(app.wire.call(requests.unregister("earlier", app.group)))
    app.wire.route(f"%RETRY%{app.group}")
    app.send([Message("shaky", properties={"odd": 'é"\\'})])
    app.send(["async"], "async")
    app.send(["batch 1", "batch 2"], "batch")
    got = app.push_consumer(failures={"shaky": 1}).receive(5)
    assert sorted(texts(got)) == ["async", "batch 1", "batch 2", "shaky", "shaky"]


def consume_in_order(app):
    app.send(["a", "b"])
    assert texts(app.push_consumer(orderly=True).receive(2)) == ["a", "b"]
    app.wire.wait_for_commits(app.topic, app.group, [2])


def commit_transactions(app):
    bodies = ["commit commit", "unknown commit"]
    group = unique("bankers")
    app.start("transactions", group=group, topic=app.topic, bodies=bodies, heartbeat_millis=500)
    consumer = app.push_consumer()
    eventually(lambda: set(texts(consumer.take(500))) == set(bodies), "both commits")


def request_and_reply(app):
    replier = app.start("producer", group=unique("repliers"))
    app.start("responder", group=app.group, topic=app.topic, producer=replier, expression="*")
    message = Message("ping").to_json()
    reply = app.session.call("request", name=app.producer, topic=app.topic, message=message)
    assert base64.b64decode(reply) == b"PING"


def trace(app):
    if app.client != "go":
        traced = app.start("traced_producer", group=unique("traced"))
        (receipt,) = app.send([Message("followed", queue=0)], producer=traced)
        pull = requests.pull(TRACE_TOPIC, unique("inspector"), 0)
        eventually(lambda: receipt.unique_key.encode() in app.wire.call(pull).body, "the trace")


def be_refused(app):
    for account in (app.account._replace(secret="a guess"), add_account(app.wire, {"*": "Get"})):
        with App(app.stage, app.client, app.broker) as intruder:
            intruder.topic, intruder.account = app.topic, account
            with pytest.raises(ClientError, match=r"CODE: 16|Send \[\d\] times"):
                intruder.send(["unwanted"])


def prepare(app):
    rules = {f"Topic:{app.topic}": "Pub,Sub", f"Group:{app.group}": "Sub"}
    if app.stage.is_apache:  # It asks for more than that.
        rules[f"Topic:{app.topic}"] += ",Get"
        for topic in (TRACE_TOPIC, f"{app.broker.cluster}_REPLY_TOPIC", "RMQ_SYS_TRANS_HALF_TOPIC"):
            rules[f"Topic:{topic}"] = "Pub"
    app.account = add_account(app.wire, rules)
    app.create_topic(1)
    return app


def run_all(stage, broker, scenarios, languages=("java", "go"), jvm_options=()):
    """Each scenario on each client, side by side once all their topics have routes."""
    with ExitStack() as stack:
        plays = [
            (scenario, prepare(stack.enter_context(App(stage, client, broker, jvm_options))))
            for client in stage.drivers.clients
            if client.startswith(languages)
            for scenario in scenarios
        ]
        with ThreadPoolExecutor(len(plays) + 1) as pool:
            for run in [pool.submit(scenario, app) for scenario, app in plays]:
                run.result()


@pytest.mark.long_on("apache", "one-core", "af-xdp-two-io")
def test_clients_need_only_pub_and_sub_and_are_refused_without_them(stage):
    allowed = [send_consume_and_retry, consume_in_order, commit_transactions, request_and_reply]
    with stage.running(guarded_broker(stage)) as broker:
        run_all(stage, broker, [*allowed, trace])
        assert stage.is_apache or "refused" not in broker.process.stderr()
        run_all(stage, broker, [be_refused])


@pytest.mark.ramjet_only("it tests Ramjet's decoder")
@pytest.mark.long_on("one-core", "five-threads", "af-xdp-two-io")
def test_java_signs_binary_headers_in_which_it_repeats_each_field(stage):
    binary = ["-Drocketmq.serialize.type=ROCKETMQ"]
    with stage.running(guarded_broker(stage)) as broker:
        run_all(stage, broker, [send_consume_and_retry], ("java",), binary)
