"""TLS on the real binary, seen through Python's ssl module."""

import random
import signal
import socket
import ssl
import subprocess
from contextlib import contextmanager

import pytest

from harness import certificates
from support import requests
from support.closes import counting_closes
from support.stage import unique
from support.waiting import eventually
from support.wire import Wire, ok

pytestmark = pytest.mark.ramjet_only("these are Ramjet's settings")

PING = requests.max_offset("TBW102")


@pytest.fixture
def authority(tmp_path):
    return certificates.authority(tmp_path)


@contextmanager
def serving(stage, authority, settings=None):
    settings = {**authority.issue("broker").ramjet_settings(), **(settings or {})}
    sockets = authority.client_sockets()
    with stage.own_broker(settings, new_socket=sockets) as broker, Wire(broker) as wire:
        yield broker, wire


def wait_for_log(broker, text):
    eventually(lambda: text in broker.process.stderr(), f"{text!r} in the log")


def subject_of(connection):
    return connection.socket.getpeercert()["subject"][0][0][1]


def test_messages_of_any_size_pass_in_both_versions(stage, authority, seed):
    bodies = [random.Random(seed).randbytes(size) for size in (1, 16383, 16384, 70000, 4 << 20)]
    with serving(stage, authority) as (broker, wire):
        for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
            broker.new_socket = authority.client_sockets(newest=version)
            wire.close()
            topic = unique("topic")
            for body in bodies:
                wire.store(topic, body)
            assert wire.bodies(topic) == bodies
            assert wire.route(topic)
            assert wire.connection.socket.version() == version.name.replace("_", ".")
        assert "TLS" in broker.process.stdout()


def test_a_certificate_makes_tls_required_unless_it_is_made_optional(stage, authority):
    with serving(stage, authority) as (broker, wire):
        with counting_closes(broker, "tls_failed", 1), pytest.raises(ConnectionError):
            wire.connect(unconnected=socket.socket()).call(PING)
        assert "the client did not use it" in broker.process.stderr()

        broker.settings["tls.mode"] = "optional"
        broker.restart()
        ok(wire.connect(unconnected=socket.socket()).call(PING))
        ok(wire.connect().call(PING))


def test_a_client_needs_a_certificate_of_the_authority(stage, authority, tmp_path):
    stranger = certificates.authority(tmp_path, "other").issue("stranger")
    with serving(stage, authority, {"tls.client_authority": authority.path}) as (broker, wire):
        for own, alert in (None, "certificate required"), (stranger, "unknown ca"):
            with counting_closes(broker, "tls_failed", 1), pytest.raises(ssl.SSLError, match=alert):
                wire.connect(unconnected=authority.client_sockets(own)()).receive()
        ok(wire.connect(unconnected=authority.client_sockets(authority.issue("app"))()).call(PING))
        assert "did not return a certificate" in broker.process.stderr()
        assert "unable to get local issuer certificate" in broker.process.stderr()

        assert "who show no certificate" not in broker.process.stderr()
        lenient = [*broker.command(), "--set", "tls.mode=optional", "--check"]
        assert b"who show no certificate" in subprocess.run(lenient, capture_output=True).stderr


def test_sighup_renews_the_certificate_and_keeps_it_if_the_files_are_bad(stage, authority):
    with serving(stage, authority) as (broker, wire):
        earlier = wire.connect()
        renewed = authority.issue("renewed")
        renewed.path.rename(broker.settings["tls.certificate"])
        broker.process.send_signal(signal.SIGHUP)
        wait_for_log(broker, "key values mismatch")
        assert subject_of(wire.connect()) == "broker"

        renewed.key.rename(broker.settings["tls.key"])
        broker.process.send_signal(signal.SIGHUP)
        wait_for_log(broker, "new TLS connections use")
        assert subject_of(wire.connect()) == "renewed"
        ok(earlier.call(PING))
        assert broker.metrics().total("ramjet_tls_certificate_expiry_seconds") > 0


def test_a_stop_ends_a_connection_with_the_closing_alert(stage, authority):
    with serving(stage, authority) as (broker, wire):
        ok(wire.call(PING))
        wire.connection.socket.suppress_ragged_eofs = False
        broker.stop()
        assert wire.connection.socket.recv(1) == b""


@pytest.mark.own_core_plan
def test_files_that_cannot_be_used_are_named_at_the_start(stage, authority, tmp_path):
    def problem(settings):
        broker = stage.new_broker({**own.ramjet_settings(), **settings})
        done = subprocess.run([*broker.command(), "--check"], capture_output=True, text=True)
        broker.close()
        assert (done.returncode == 0) == (done.stderr == "")
        return done.stderr

    own, locked, both = authority.issue("broker"), tmp_path / "locked.key", tmp_path / "both.pem"
    encrypt = ["openssl", "pkey", "-in", own.key, "-aes128", "-passout", "pass:word", "-out"]
    subprocess.run([*encrypt, locked], check=True)
    both.write_bytes((own.path.read_bytes() + own.key.read_bytes()).replace(b"\n", b"\r\n"))
    both.chmod(0o644)

    assert "No such file" in problem({"tls.certificate": tmp_path / "none"})
    assert "tls.key: needs tls.certificate" in problem({"tls.certificate": "none"})
    assert "needs a passphrase" in problem({"tls.key": locked})
    assert "tls.client_authority: cannot use" in problem({"tls.client_authority": own.key})
    assert "open to every user" in problem({"tls.certificate": both, "tls.key": "auto"})
    both.chmod(0o640)
    assert problem({"tls.certificate": both, "tls.key": "auto"}) == ""
