"""Apache's mqadmin against a broker that requires accounts."""

import pytest

from harness.accounts import Account
from support import requests
from support.accounts import ADMIN, guarded_broker
from support.mqadmin import Mqadmin, pairs, rows
from support.requests import Reply
from support.stage import unique
from support.wire import Wire

pytestmark = pytest.mark.long_on("apache", "five-threads")


@pytest.fixture(scope="module")
def broker(stage):
    with stage.running(guarded_broker(stage)) as broker:
        yield broker


@pytest.fixture(scope="module")
def tool(broker):
    tool = Mqadmin(broker.directory, broker.nameserver)
    yield tool
    tool.close()


@pytest.fixture
def mqadmin(broker, tool):
    ADMIN.write(broker.directory / "conf" / "tools.yml")
    return tool


def outcome_of_send(broker, account, topic):
    with Wire(broker) as wire:
        wire.connection.account = account
        return wire.call(requests.send(topic, b"body")).code


def test_users_and_their_rules_are_managed(broker, mqadmin):
    shop, topic = Account("shop", "hush-shop"), unique("orders-new")
    at, rule = f"-b {broker.remoting}", "-s User:shop -r"
    with Wire(broker) as wire:
        wire.create_topic(topic, 4)
    assert "success" in mqadmin(f"createUser -c {broker.cluster} -u shop -p {shop.secret}")
    assert "\n\tat " in mqadmin.attempt(f"createUser {at} -u shop -p other")
    assert rows(mqadmin(f"getUser {at} -u shop"), "shop")[0][1:] == ["Normal", "enable"]
    assert outcome_of_send(broker, shop, topic) == Reply.NO_PERMISSION

    mqadmin(f"createAcl {at} {rule} Topic:orders-*,Group:shop -a Pub,Sub -d Allow")
    assert outcome_of_send(broker, shop, topic) == Reply.SUCCESS
    mqadmin(f"updateAcl {at} {rule} Topic:{topic} -a Pub -i 127.0.0.0/8 -d Deny")
    assert outcome_of_send(broker, shop, topic) == Reply.NO_PERMISSION
    denial = ["Custom", f"Topic:{topic}", "[Pub]", "[127.0.0.0/8]", "Deny"]
    assert denial in rows(mqadmin(f"getAcl {at} -s User:shop"), "User:shop")
    assert len(rows(mqadmin(f"listAcl {at}"), "User:shop")) == 3
    mqadmin(f"deleteAcl {at} {rule} Topic:{topic}")
    assert outcome_of_send(broker, shop, topic) == Reply.SUCCESS

    mqadmin(f"updateUser {at} -u shop -p hush-new")
    assert outcome_of_send(broker, shop, topic) == Reply.NO_PERMISSION
    shop = shop._replace(secret="hush-new")
    assert outcome_of_send(broker, shop, topic) == Reply.SUCCESS
    mqadmin(f"updateUser {at} -u shop -s disable")
    assert rows(mqadmin(f"listUser {at} -f sho"), "shop")[0][1:] == ["Normal", "disable"]
    assert outcome_of_send(broker, shop, topic) == Reply.NO_PERMISSION
    mqadmin(f"deleteUser {at} -u shop")
    assert not rows(mqadmin(f"listUser {at}"), "shop")


@pytest.mark.ramjet_only("Apache's broker gives passwords out")
def test_copying_takes_rules_and_status_but_no_secret(stage, broker, mqadmin):
    with stage.running(guarded_broker(stage)) as other:
        route = f"-f {broker.remoting} -t {other.remoting}"
        mqadmin(f"createUser -b {broker.remoting} -u bank -p hush-here")
        mqadmin(f"createAcl -b {broker.remoting} -s User:bank -r Topic:loans -a Pub -d Allow")
        assert "needs a password" in mqadmin.attempt(f"copyUser {route} -u bank")
        mqadmin(f"createUser -b {other.remoting} -u bank -p hush-there -t Super")
        mqadmin(f"copyUser {route} -u bank")
        mqadmin(f"copyAcl {route} -s User:bank")
        bank = Account("bank", "hush-there")
        assert outcome_of_send(other, bank, "loans") == Reply.SUCCESS
        assert outcome_of_send(other, bank, "gifts") == Reply.NO_PERMISSION

    shown = [mqadmin(f"{what} -b {broker.remoting}") for what in ("listUser", "getBrokerConfig")]
    assert "hush" not in "".join(shown) + broker.process.stderr()


@pytest.mark.ramjet_only("Apache's name server checks nothing")
def test_without_credentials_no_setting_or_permission_changes(broker, mqadmin):
    at, topic = f"-b {broker.remoting}", unique("topic")
    with Wire(broker) as wire:
        wire.create_topic(topic, 4)
        config = pairs(mqadmin(f"getBrokerConfig {at}"), "=")
        for key in ("store.dir", "storePathRootDir", "auth.admin_file", "auth.mode"):
            assert "CODE: 16" in mqadmin.attempt(f"updateBrokerConfig {at} -k {key} -v none")
        assert "CODE: 16" in mqadmin.attempt("updateNamesrvConfig -k kvConfigPath -v elsewhere")

        (broker.directory / "conf" / "tools.yml").unlink()
        attempts = {
            "UPDATE_BROKER_CONFIG": f"updateBrokerConfig {at} -k autoCreateTopicEnable -v false",
            "UPDATE_AND_CREATE_TOPIC": f"updateTopicPerm -c {broker.cluster} -t {topic} -p 2",
            "AUTH_CREATE_USER": f"createUser {at} -u intruder -p guess -t Super",
            "UPDATE_NAMESRV_CONFIG": "updateNamesrvConfig -k orderMessageEnable -v true",
            "WIPE_WRITE_PERM_OF_BROKER": f"wipeWritePerm -b {broker.name}",
        }
        for row, line in attempts.items():
            assert "CODE: 16" in mqadmin.attempt(line)
            assert f"refused {row} from 127.0.0.1:" in broker.process.stderr()

        ADMIN.write(broker.directory / "conf" / "tools.yml")
        assert wire.queue_data(topic) == (4, 4, 6)
        assert pairs(mqadmin(f"getBrokerConfig {at}"), "=") == config
        assert pairs(mqadmin("getNamesrvConfig"), "=")["orderMessageEnable"] == "false"
        assert not rows(mqadmin(f"listUser {at}"), "intruder")
