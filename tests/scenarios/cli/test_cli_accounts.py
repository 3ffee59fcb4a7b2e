"""`ramjet user`, and the command's own credentials and TLS."""

import json

import pytest

from harness import certificates
from support.cli import Cli, Exit, checks

SECRET = "a shop's secret"
_PROVIDERS = "org.apache.rocketmq.auth.{0}.provider.Local{1}MetadataProvider"


def guarded(stage, directory):
    """The settings of a broker that wants accounts, and the file of its first one."""
    credentials = directory / "admin.yml"
    credentials.touch(0o600)
    credentials.write_text("accessKey: admin\r\nsecretKey: the-admins-secret\r\n")
    if not stage.is_apache:
        return {"auth.mode": "required", "auth.admin_file": credentials}, credentials
    settings = {
        "authConfigPath": directory,
        "initAuthenticationUser": json.dumps(
            {"username": "admin", "password": "the-admins-secret"}
        ),
    }
    for stem in "authentication", "authorization":
        settings[f"{stem}Enabled"] = "true"
        settings[f"{stem}MetadataProvider"] = _PROVIDERS.format(stem, stem.capitalize())
    return settings, credentials


@pytest.mark.long_on("apache", "five-threads")
def test_an_account_lives_from_creation_to_deletion(stage, tmp_path):
    settings, credentials = guarded(stage, tmp_path)
    with stage.own_broker(settings) as broker:
        admin = Cli(broker, RAMJET_CREDENTIALS=str(credentials))
        shop = Cli(broker, RAMJET_USER="shop", RAMJET_SECRET=SECRET)
        assert "--user" in Cli(broker)("topic", "list", status=Exit.DENIED).err
        admin("topic", "create", "orders")
        assert "--new-secret-file" in admin("user", "create", "shop", status=Exit.USAGE).err
        assert SECRET not in admin("user", "create", "shop", SECRET, status=Exit.USAGE).err
        with admin.on_terminal("user", "create", "shop") as terminal:
            for question in "New secret for shop: ", "Again: ":
                terminal.expect(question)
                terminal.type(SECRET + "\n")
            assert SECRET.encode() not in terminal.finish()
            assert terminal.echoes()
        shop("send", "orders", "x", status=Exit.DENIED)

        admin("user", "grant", "shop", "pub", "sub", "get", "--topic", "ord*", "--group", "billing")
        shop("send", "orders", "x")
        assert shop("tail", "orders", "-g", "billing", "--from", "start", "-c", 1).lines == ["x"]
        described = admin("user", "describe", "shop", "--json")
        assert SECRET not in described.out + admin("user", "list", "--json").out
        rules = described.rows()[0]["rules"]
        assert [(each["resource"], each["decision"]) for each in rules] == [
            ("Group:billing", "Allow"),
            ("Topic:ord*", "Allow"),
        ]

        admin("user", "revoke", "shop", "--topic", "ord*", "--yes")
        shop("send", "orders", "x", status=Exit.DENIED)
        assert "rights" in checks(
            admin.json("group", "why", "billing", status=Exit.PROBLEMS), "warning"
        )

        limit = ["user", "update", "shop", "--byte-rate", "1M"]
        if stage.is_apache:
            assert "only Ramjet" in admin(*limit, status=Exit.UNSUPPORTED).err
        else:
            admin(*limit)
            assert admin.json("user", "describe", "shop")["max_bytes_per_s"] == 1 << 20
        admin(
            "user",
            "update",
            "shop",
            "--role",
            "super",
            "--new-secret-file",
            "-",
            stdin=b"another one\r\n",
        )
        shop("send", "orders", "x", status=Exit.DENIED)
        (tmp_path / "secret").write_text("another one")
        shop("send", "orders", "x", "--secret-file", tmp_path / "secret")

        admin("user", "delete", "shop", status=Exit.USAGE)
        admin("user", "delete", "shop", "--yes")
        admin("user", "describe", "shop", status=Exit.NOT_FOUND)


@pytest.mark.long_on("five-threads")
def test_a_broker_without_accounts_says_so(stage, cli):
    if stage.is_apache:
        assert "keeps no accounts" in cli("user", "list", status=Exit.UNSUPPORTED).err
    else:
        assert cli.json("user", "list") == []


@pytest.mark.own_core_plan
def test_tls_needs_the_authority(stage, tmp_path):
    authority = certificates.authority(tmp_path)
    with stage.own_broker(authority.issue("broker").ramjet_settings()) as broker:
        cli = Cli(broker)
        assert "--tls" in cli("status", status=Exit.UNREACHABLE).err
        assert "--tls-ca" in cli("status", "--tls", status=Exit.UNREACHABLE).err
        assert cli.json("send", "t", "x", "--tls-ca", authority.path)["sent"] == 1


@pytest.mark.own_core_plan
@pytest.mark.ramjet_only("only Ramjet has rate limits")
def test_send_slows_down_to_an_accounts_rate(stage, tmp_path):
    settings, credentials = guarded(stage, tmp_path)
    with stage.own_broker(settings) as broker:
        admin = Cli(broker, RAMJET_CREDENTIALS=str(credentials))
        admin("topic", "create", "orders")
        create = ["user", "create", "shop", "--role", "super", "--byte-rate", "4M"]
        admin(*create, "--new-secret-file", "-", stdin=SECRET.encode())
        shop = Cli(broker, RAMJET_USER="shop", RAMJET_SECRET=SECRET)
        lines = [f"{n:04}" + "x" * 9996 for n in range(900)]
        (tmp_path / "in").write_text("\n".join(lines))
        send = ["send", "orders", "--file", tmp_path / "in", "--order-key", "k"]
        assert shop.json(*send)["sent"] == len(lines)
        assert admin("tail", "orders", "--from", "start", "-c", len(lines)).lines == lines
