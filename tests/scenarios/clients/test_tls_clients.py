"""The real clients over TLS."""

import subprocess
from pathlib import Path

import pytest

from harness import certificates
from harness.toolchains import go_program
from support.app import App, numbered, texts
from support.stage import unique
from support.waiting import PATIENCE_SECONDS
from support.wire import Wire

GO_MODULE = Path(__file__).resolve().parents[1] / "drivers" / "go-tls"


def round_trip_in_go(broker, bodies):
    topic = unique("topic")
    with Wire(broker) as wire:
        wire.create_topic(topic, 4)
    command = [go_program("go-tls", GO_MODULE), str(broker.nameserver), topic, unique("group")]
    output = subprocess.check_output([*command, *bodies], text=True, timeout=PATIENCE_SECONDS)
    return [line.split()[1] for line in output.splitlines() if line.startswith("received ")]


def round_trip_in_java(stage, client, broker, bodies, authority):
    options = ["-Dtls.enable=true", "-Dtls.test.mode.enable=false", "-Dtls.client.authServer=true"]
    options += [f"-Dtls.client.trustCertPath={authority.path}"]
    with App(stage, client, broker, options) as app:
        app.create_topic(4)
        app.send(bodies)
        return texts(app.push_consumer().receive(len(bodies)))


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return certificates.authority(tmp_path_factory.mktemp("tls"))


@pytest.mark.ramjet_only("Apache's broker is compared over TLS by perf/compare")
@pytest.mark.long_on("five-threads", "af-xdp-two-io")
def test_each_client_sends_and_consumes_over_tls(stage, authority):
    bodies = numbered(20)
    broker = stage.new_broker()
    broker.settings |= authority.issue("broker", broker.host).ramjet_settings()
    with stage.running(broker):
        broker.new_socket = authority.client_sockets(plain=broker.new_socket)
        for client in stage.drivers.clients:
            if client == "go":
                assert sorted(round_trip_in_go(broker, bodies)) == bodies
            elif client.startswith("java"):
                assert (
                    sorted(round_trip_in_java(stage, client, broker, bodies, authority)) == bodies
                )
