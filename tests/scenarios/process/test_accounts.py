"""The first administrator, the files that hold secrets, and brokers that register as an account."""

import os
import signal
import subprocess

import pytest

from harness.accounts import Account
from support import requests
from support.accounts import ADMIN, add_account, guarded_broker
from support.requests import Reply
from support.stage import unique
from support.waiting import PATIENCE_SECONDS, eventually
from support.wire import Wire

pytestmark = pytest.mark.own_core_plan


def account_in(path):
    return Account(*(line.split()[1] for line in path.read_text().splitlines()))


def may_send(broker, account):
    with Wire(broker) as wire:
        wire.connection.account = account
        return wire.call(requests.send("orders", b"body")).code == Reply.SUCCESS


def test_the_first_administrator_is_made_kept_and_replaced_when_its_file_goes(stage):
    with stage.own_broker({"auth.mode": "required"}) as broker:
        path = broker.store_directory / "admin.yml"
        first = account_in(path)
        assert str(path) in broker.process.stderr()
        assert not may_send(broker, None)
        assert may_send(broker, first)
        assert first.secret not in broker.process.stderr()
        for each in (broker.store_directory, *broker.store_directory.rglob("*")):
            assert each.stat().st_mode & 0o077 == 0, each

        broker.restart()
        assert may_send(broker, first)
        path.unlink()
        os.kill(broker.process.pid, signal.SIGHUP)
        eventually(lambda: not may_send(broker, first), "the old secret's end")
        assert may_send(broker, account_in(path))


@pytest.mark.parametrize(
    ("mode", "text", "complaint"),
    [
        (0o644, "accessKey: a\nsecretKey: hush", "others can read"),
        (0o660, "accessKey: a\nsecretKey: hush", "others can read or change"),
        (0o600, "accessKey: a\nsecret: hush", "secretKey: SECRET"),
    ],
)
@pytest.mark.parametrize("key", ["auth.admin_file", "auth.registration_file"])
def test_a_file_of_credentials_must_be_private_and_whole(
    stage, tmp_path, key, mode, text, complaint
):
    path = tmp_path / "account.yml"
    path.write_text(text)
    path.chmod(mode)
    broker = stage.new_broker({key: str(path)})
    command = [*broker.command(), "--check"]
    broker.close()
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert run.returncode == 2
    assert key in run.stderr
    assert complaint in run.stderr
    assert "hush" not in run.stderr


def test_a_broker_registers_only_as_an_account_that_may_update_the_cluster(stage):
    with stage.running(guarded_broker(stage)) as hub, Wire(hub) as wire:
        name = unique("spoke")
        spoke = stage.new_broker(name=name, joins=[hub.nameserver])
        with stage.running(spoke):
            eventually(lambda: "not registered" in spoke.process.stderr(), "the refusal")
            assert "refused REGISTER_BROKER" in hub.process.stderr()
            assert wire.nameserver.call(requests.route(name)).code == Reply.NO_SUCH_TOPIC

            account = add_account(wire, {"Cluster:*": "Update"})
            spoke.settings["auth.registration_file"] = str(account.write(spoke.directory / "own"))
            spoke.restart()
            assert wire.route(name)
            assert ADMIN.secret not in hub.process.stderr()
