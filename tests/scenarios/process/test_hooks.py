"""Shared objects in the hook chain."""

import subprocess
from pathlib import Path

import pytest

from support import kafka_wire, requests
from support.accounts import ADMIN, add_account, guarded_broker
from support.requests import Reply
from support.waiting import PATIENCE_SECONDS
from support.wire import Wire

pytestmark = pytest.mark.own_core_plan

CHECKOUT = Path(__file__).parents[3]


def build(source, target):
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-fvisibility=hidden"]
    include = f"-I{CHECKOUT}/control/hooks"
    subprocess.run(["cc", "-shared", "-fPIC", *strict, include, "-o", target, source], check=True)
    return target


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    return build(CHECKOUT / "tools/hooks/guard.c", tmp_path_factory.mktemp("hooks") / "guard.so")


def failed_start(stage, load):
    broker = stage.new_broker({"hooks.load": load})
    done = subprocess.run(
        broker.command(), capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    broker.close()
    assert not broker.store_directory.exists()
    assert "Sanitizer" not in done.stderr
    return done.returncode, done.stderr


def test_the_example_refuses_and_counts(stage, guard):
    with stage.own_broker({"hooks.load": f"{guard}  pay-  till"}) as broker, Wire(broker) as wire:
        wire.store("orders", b"free")
        for code in (10, 310):
            reply = wire.call(requests.send("pay-cards", b"x", code=code))
            assert (reply.code, reply.remark) == (Reply.NO_PERMISSION, "this topic is reserved")
        assert wire.nameserver.call(requests.route("pay-cards")).code == Reply.NO_PERMISSION
        metrics = broker.metrics()
    assert metrics.total("ramjet_hook_events_total", hook="guard", event="guarded_requests") == 3
    assert metrics.total("ramjet_hook_events_total", hook="guard", event="reply_bytes") > 0
    assert metrics.total("ramjet_hook_refusals_total", hook="guard", step="request") == 3


def test_a_hook_runs_after_accounts_and_sees_which_one_calls(stage, guard):
    broker = guarded_broker(stage, {"hooks.load": f"{guard} pay- {ADMIN.name}"})
    with stage.running(broker), Wire(broker) as wire:

        def send_as(account):
            wire.connection.account = account
            return wire.call(requests.send("pay-cards", b"x"))

        other = add_account(wire, {"Topic:*": "Pub"})
        assert send_as(ADMIN).code == Reply.SUCCESS
        assert send_as(other).remark == "this topic is reserved"
        forged = send_as(ADMIN._replace(secret="wrong"))
        assert forged.code == Reply.NO_PERMISSION
        assert "reserved" not in forged.remark


def test_the_same_hook_guards_kafka_clients(stage, guard):
    with stage.own_broker({"hooks.load": f"{guard} pay- till"}) as broker:
        with kafka_wire.KafkaWire(broker) as client:
            client.metadata(["orders"], create=True)
            client.metadata(None)
            assert client.produce("orders", kafka_wire.batch([b"free"])).error == 0
        both = kafka_wire.produce("orders", kafka_wire.batch([b"x"]))
        both["topics"].append(both["topics"][0] | {"name": "pay-cards"})
        for api, fields in [
            (kafka_wire.PRODUCE, both),
            (kafka_wire.FETCH, kafka_wire.fetch("pay-cards")),
        ]:
            with kafka_wire.KafkaWire(broker) as client:
                client.send(api, fields)
                assert client.is_closed()
        with Wire(broker) as wire:
            assert wire.bodies("orders") == [b"free"]
        assert broker.metrics().total("ramjet_hook_refusals_total", step="request") == 2


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("int other;", "does not define"),
        ('const struct ramjet_hook ramjet_hook = {99, "a"};', "built for a later broker"),
        ('const struct ramjet_hook ramjet_hook = {1, "a\\"b"};', "needs a name"),
    ],
)
def test_an_unfit_object_stops_the_start(stage, tmp_path, definition, cause):
    (tmp_path / "a.c").write_text(f"#include <ramjet_hook.h>\n{definition}\n")
    status, log = failed_start(stage, build(tmp_path / "a.c", tmp_path / "a.so"))
    assert status == 2
    assert cause in log


@pytest.mark.parametrize(
    ("load", "expected_status", "cause"),
    [
        ("libc.so.6", 2, "./libc.so.6: cannot open"),
        ("{0} a b, {0} c d", 2, "has the name of an earlier hook"),
        ("{0} alone", 1, "the hook guard cannot start: it takes a topic prefix and an account"),
    ],
)
def test_a_wrong_list_stops_the_start(stage, guard, load, expected_status, cause):
    status, log = failed_start(stage, load.format(guard))
    assert status == expected_status
    assert cause in log
