"""libramjet when brokers die, hang, or want TLS and an account."""

import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import certificates
from harness.network import LOOPBACK, Address
from support import requests
from support.app import texts
from support.driver import ClientError
from support.library import CApp, built
from support.stage import unique
from support.waiting import eventually
from support.wire import Wire, ok


@contextmanager
def second_broker(stage, app):
    """Joins the shared name server, in a cluster of its own, with half of the topic."""
    key = "autoCreateTopicEnable" if stage.is_apache else "broker.auto_create_topics"
    broker = stage.new_broker({key: "false"}, name="broker-b", joins=[app.broker.nameserver])
    broker.cluster = unique("cluster")
    app.create_topic(2)
    with stage.running(broker):
        with Wire(broker) as wire:
            ok(wire.call(requests.create_topic(app.topic, 2)))
        eventually(lambda: len(app.wire.route(app.topic)["brokerDatas"]) == 2, "both in the route")
        yield broker


def start_stream(app, *consumers):
    """Returns once messages from both brokers have reached the consumers."""
    app.session.call("flood", name=app.producer, topic=app.topic, threads=2)
    for consumer in consumers:
        eventually(lambda c=consumer: len({m.store_host for m in c.take(100)}) == 2, "both brokers")


def wait_for_more(app, count):
    """On the first broker."""
    app.wire.wait_until_readable(app.topic, app.wire.max_offset(app.topic) + count)


def wait_for_all(consumer, bodies):
    def missing():
        return set(bodies) - set(texts(consumer.take(100)))

    eventually(lambda: not missing(), lambda: f"{sorted(missing())}")


def test_no_send_fails_and_nothing_is_lost_when_one_of_two_brokers_dies(stage):
    with CApp(stage, route_refresh_ms=1000) as app, second_broker(stage, app) as victim:
        consumers = [app.push_consumer(), app.reader()]
        start_stream(app, *consumers)
        victim.kill()
        wait_for_more(app, 50)
        outcomes = app.session.call("ebb", name=app.producer)
        assert set(outcomes.values()) == {app.broker.name, victim.name}
        for consumer in consumers:
            wait_for_all(consumer, [body for body, at in outcomes.items() if at != victim.name])
        if stage.is_apache:
            return  # Starting it again takes too long.

        victim.start()
        start_stream(app)
        eventually(
            lambda: app.send(["probe"])[0].offset_id[8:16] == f"{victim.remoting.port:08X}",
            "its return",
        )
        app.session.call("ebb", name=app.producer)
        for consumer in consumers:
            wait_for_all(consumer, [*outcomes, "probe"])


@pytest.mark.own_core_plan
def test_sends_move_on_from_a_broker_that_hangs(stage):
    with CApp(stage, timeout_ms=5000) as app, second_broker(stage, app) as victim:
        start_stream(app, app.reader())
        impatient = app.start("producer", timeout_ms=300, nameserver=str(victim.nameserver))
        os.kill(victim.pids[-1], signal.SIGSTOP)
        try:
            with pytest.raises(ClientError, match=r"^timed out: .* in \d+ ms"):
                app.send(["stuck"], producer=impatient)
            app.wait_to_see(app.producer, f"{victim.remoting} did not answer SEND_MESSAGE_V2")
            outcomes = app.session.call("ebb", name=app.producer)
        finally:
            os.kill(victim.pids[-1], signal.SIGCONT)
        assert set(outcomes.values()) == {app.broker.name, victim.name}


def test_a_dead_name_server_is_passed_over_and_named(stage):
    with socket.socket() as unused, CApp(stage) as app:
        unused.bind((LOOPBACK, 0))
        dead = Address(*unused.getsockname())
        app.create_topic(1)
        app.send(
            ["a"], producer=app.start("producer", nameserver=f"{dead} ; {app.broker.nameserver};")
        )
        assert app.wire.wait_for_records(app.topic, 1)[0].body == b"a"
        cause = f"^no connection: cannot connect to {dead}: Connection refused"
        with pytest.raises(ClientError, match=cause):
            app.send(["b"], producer=app.start("producer", nameserver=str(dead)))
        with pytest.raises(ClientError, match=cause):
            app.push_consumer(nameserver=str(dead))


@pytest.mark.own_core_plan
def test_a_broker_that_creates_nothing_gives_clear_errors(stage):
    settings = {"broker.auto_create_topics": "false", "broker.auto_create_groups": "false"}
    with stage.own_broker(settings) as broker, CApp(stage, broker) as app:
        with pytest.raises(ClientError, match="no broker that creates topics"):
            app.send(["a"])
        app.create_topic(1)
        app.send(["b"])
        with pytest.raises(ClientError, match="does the group exist"):
            app.push_consumer()
        assert texts(app.read()) == ["b"]


@pytest.mark.own_core_plan
def test_tls_and_signing_between_the_library_and_two_brokers(stage, tmp_path):
    """The second broker registers with the first one's name server, under the same demands."""
    authority, stranger = (
        certificates.authority(tmp_path),
        certificates.authority(tmp_path, "other"),
    )
    own = authority.issue("client")
    account = tmp_path / "admin.yml"
    account.write_text("accessKey: boss\nsecretKey: a-long-enough-secret\n")
    account.chmod(0o600)
    settings = {
        **authority.issue("broker").ramjet_settings(),
        "tls.client_authority": str(authority.path),
        "tls.nameserver_authority": str(authority.path),
        "auth.admin_file": str(account),
        "auth.registration_file": str(account),
    }
    options = {
        "ca_file": str(authority.path),
        "cert_file": str(own.path),
        "key_file": str(own.key),
        "access_key": "boss",
        "secret_key": "a-long-enough-secret",
    }
    with (
        stage.own_broker(settings) as first,
        stage.own_broker(settings, name="broker-b", joins=[first.nameserver]),
        CApp(stage, first, **options) as app,
    ):
        eventually(
            lambda: len(app.session.call("route", name=app.producer, topic="TBW102")) == 2,
            "the second broker's registration",
        )
        bodies = [bytes([n]) * size for n, size in enumerate([1, 16384, 70000, 4 << 20] * 2)]
        app.send(bodies, "async")
        consumer = app.push_consumer(route_refresh_ms=500)
        got = consumer.receive(8)
        assert sorted(each.body for each in got) == bodies
        assert {each.store_host for each in got} == {"broker-a", "broker-b"}
        hasty = app.start("producer", ca_file=None, insecure=True)
        app.send([bytes(100_000)] * 20, "oneway", producer=hasty)
        app.session.call("close", name=hasty)
        consumer.receive(28)

        for changes, cause in [
            ({"ca_file": str(stranger.path)}, "^TLS failed: .* not trusted: unable to get local"),
            ({"ca_file": None}, "^TLS failed: .* not trusted"),
            ({"server_name": "elsewhere"}, "^TLS failed: .* not trusted: hostname mismatch"),
            ({"cert_file": None, "key_file": None}, "^TLS failed|^no connection"),
            ({"key_file": str(stranger.key)}, "^invalid argument: cannot use .*other.key"),
            ({"secret_key": "not-the-right-secret"}, "^permission denied: .* code 16"),
            ({"access_key": None, "secret_key": None}, "^permission denied: .* code 16"),
        ]:
            with pytest.raises(ClientError, match=cause):
                app.send(["refused"], producer=app.start("producer", **changes))
        with pytest.raises(ClientError, match=r"^permission denied"):
            app.push_consumer(access_key=None, secret_key=None)


@pytest.mark.own_core_plan
@pytest.mark.usefixtures("stage")
def test_the_shared_library_exports_its_header_and_needs_none_of_the_brokers_libraries():
    def output_of(*command):
        library = built("tools/libramjet/libramjet.so")
        return subprocess.run(
            [*command, library], capture_output=True, text=True, check=True
        ).stdout

    header = (Path(__file__).resolve().parents[3] / "tools/libramjet/ramjet.h").read_text()
    declared = set(re.findall(r"\b(ramjet_\w+)\(", header)) - {"ramjet_sent_fn"}
    assert set(re.findall(r" [^A] (\w+)", output_of("nm", "-D", "--defined-only"))) == declared
    dynamic = output_of("readelf", "-d")
    assert "[libramjet.so.0]" in dynamic
    assert not re.search(r"\[lib(rte|uring|snappy)", dynamic)
