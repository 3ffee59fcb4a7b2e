"""stomp.py over TCP, on each version of the protocol."""

from contextlib import ExitStack, closing

import pytest

from harness import certificates
from support.accounts import add_account, guarded_broker
from support.stage import unique
from support.stomp_client import CONNECTIONS, StompClient
from support.waiting import eventually
from support.wire import Wire

pytestmark = pytest.mark.ramjet_only("STOMP")

every_version = pytest.mark.parametrize("version", CONNECTIONS)
later_versions = pytest.mark.parametrize("version", ["1.1", "1.2"])


@pytest.fixture
def connect(stage):
    with ExitStack() as clients:
        yield lambda version="1.2", broker=None, *others, **headers: clients.enter_context(
            closing(StompClient(broker or stage.broker, version, *others, **headers))
        )


@pytest.fixture
def jobs():
    return unique("/queue/jobs")


@every_version
def test_each_subscriber_of_a_topic_gets_any_body_with_its_headers(connect, version):
    topic = unique("/topic/a/b.c")
    clients = [connect(version), connect(version)]
    assert eventually(lambda: clients[0].connected, "CONNECTED").headers["version"] == version
    clients[0].send(topic, "too early")
    for client in clients:
        client.subscribe(topic)
    body = bytes(range(256)) * 500
    note = "é: plain" if version == "1.0" else "é: two\nlines"
    clients[0].send(topic, body, content_type="image/png", note=note)
    for client in clients:
        (message,) = client.receive(body)
        expected = {"destination": topic, "content-type": "image/png", "note": note}
        assert message.headers.items() >= expected.items()
        client.leave()


@every_version
def test_a_cumulative_ack_leaves_the_rest_to_the_next_subscriber(connect, version, jobs):
    first, second = connect(version), connect(version)
    first.send(jobs, *"abcd")
    first.subscribe(jobs, ack="client")
    first.settle("ack", first.receive(*"abcd")[1])
    first.leave()
    second.subscribe(jobs)
    assert [each.headers["redelivered"] for each in second.receive(*"cd")] == ["true"] * 2


@later_versions
def test_individual_acks_make_room_under_the_prefetch(connect, version, jobs):
    busy, idle = connect(version), connect(version)
    busy.send(jobs, *"abcd")
    busy.subscribe(jobs, ack="client-individual", headers={"prefetch-count": 2})
    busy.settle("ack", busy.receive(*"ab")[1])
    busy.receive("c")
    idle.subscribe(jobs)
    idle.receive("d")
    busy.leave()
    idle.receive(*"ac")


@later_versions
def test_a_nack_brings_the_message_again_or_makes_it_a_dead_letter(connect, version, jobs):
    worker, undertaker = connect(version), connect(version)
    worker.subscribe(jobs, ack="client-individual")
    worker.send(jobs, "hard")
    worker.settle("nack", *worker.receive("hard"))
    (again,) = worker.receive("hard")
    assert again.headers["x-delivery-count"] == "2"
    worker.settle("nack", again, requeue="false")
    undertaker.subscribe(f"{jobs}.dead")
    assert undertaker.receive("hard")[0].headers["original-destination"] == jobs


@every_version
def test_a_transaction_takes_its_sends_and_acks_together_or_not_at_all(connect, version, jobs):
    worker, watcher = connect(version), connect(version)
    results = unique("/topic/results")
    watcher.subscribe(results)
    worker.send(jobs, *"ab")
    worker.subscribe(jobs, ack="client")
    for message, end in zip(worker.receive(*"ab"), ("commit", "abort"), strict=True):
        worker.call("begin", "t")
        worker.send(results, f"inside {end}", transaction="t")
        worker.settle("ack", message, transaction="t")
        worker.send(results, f"outside {end}")
        worker.call(end, "t")
    worker.send(results, "last")
    watcher.receive("outside commit", "inside commit", "outside abort", "last")
    worker.leave()
    watcher.call("unsubscribe", id="only")
    watcher.subscribe(jobs)
    watcher.receive("b")


def test_a_selector_picks_from_the_topics_of_a_pattern(connect):
    client, prices = connect(), unique("/topic/prices")
    client.subscribe(f"{prices}.*", selector="price > 10")
    client.send(f"{prices}.tea", "cheap", price="5")
    client.send(f"{prices}.tea.green", "too deep", price="50")
    client.send(f"{prices}.tea", "dear", price="50")
    assert client.receive("dear")[0].headers["destination"] == f"{prices}.tea"


def test_a_reply_comes_back_on_a_temporary_queue(connect, jobs):
    caller, server = connect(), connect()
    server.subscribe(jobs)
    caller.send(jobs, "question", headers={"reply-to": "/temp-queue/answers"})
    server.send(server.receive("question")[0].headers["reply-to"], "answer")
    assert caller.receive("answer")[0].headers["subscription"] == "/temp-queue/answers"


def test_a_durable_subscription_and_a_queue_survive_a_kill(stage, connect, jobs):
    def resume():
        client = connect(broker=broker, **{"client-id": "shop"})
        name = {"durable-subscription-name": "audit"}
        client.subscribe("/topic/orders", ack="client-individual", headers=name)
        return client

    with stage.own_broker() as broker:
        client = resume()
        client.send("/topic/orders", "done", "in hand")
        client.settle("ack", client.receive("done", "in hand")[0])
        client.call("begin", "open")
        client.send(jobs, "never committed", transaction="open")
        client.send(jobs, "waiting")
        broker.kill()
        broker.start()

        other = connect(broker=broker)
        other.send("/topic/orders", "while away")
        other.send(jobs, "later")
        other.subscribe(jobs)
        other.receive("waiting", "later")
        resume().receive("in hand", "while away")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return certificates.authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def guarded(stage, authority):
    settings = authority.issue("broker").ramjet_settings() | {"tls.mode": "optional"}
    with stage.running(guarded_broker(stage, settings)) as broker:
        yield broker


@every_version
def test_an_account_logs_in_over_tls_and_is_held_to_its_rights(
    connect, version, guarded, authority
):
    with Wire(guarded) as wire:
        account = add_account(wire, {"Topic:mine": "Pub,Sub"})
    client = connect(version, guarded, account, authority)
    assert client.connection.transport.socket.version() == "TLSv1.3"
    client.subscribe("/topic/mine")
    assert "no right" in client.attempt("send", "/topic/theirs", "x").headers["message"]
    client.send("/topic/mine", "secret")
    client.receive("secret")
    client.leave()


@pytest.mark.parametrize("account", [(), ("guest", "guest"), ("root", "wrong")])
def test_a_wrong_login_is_refused(connect, guarded, account):
    with pytest.raises(PermissionError, match="login or passcode"):
        connect(broker=guarded, account=account)
