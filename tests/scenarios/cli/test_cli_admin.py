"""`ramjet topic`, `group`, `message`, `timers`, `status` and `top`."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from support import requests
from support.app import App, texts
from support.cli import Exit, checks, finish
from support.requests import Reply
from support.stage import BROKERS, unique
from support.waiting import eventually
from support.wire import ok

pytestmark = pytest.mark.long_on("five-threads")


def join(wire, group, subscriptions, client="c1"):
    connection = wire.connect()
    ok(connection.call(requests.heartbeat(client, group, subscriptions)))
    return connection


def fill(wire, topic, group, committed=0):
    """Three messages in queue 0, and an offset in each queue."""
    for number in range(3):
        wire.store(topic, b"%d" % number, {"TAGS": "paid"})
    ok(wire.call(requests.update_group(group)))
    for queue in range(4):
        ok(wire.call(requests.commit(topic, group, 0 if queue else committed, queueId=queue)))


def test_a_topic_is_created_described_changed_and_deleted(cli, wire):
    topic = unique("topic")
    cli("topic", "create", topic, "--queues", 3, "--type", "fifo")
    assert "exists already" in cli("topic", "create", topic, status=Exit.FAILED).err
    assert cli.json("topic", "create", topic, "--if-missing")["brokers"] == []
    assert wire.queue_data(topic) == (3, 3, 6)
    wire.store(topic, b"x")
    listed = {row["topic"]: row for row in cli.json("topic", "list")}
    assert [listed[topic][key] for key in ("queues", "messages", "type")] == [3, 1, "fifo"]
    assert "TBW102" not in listed

    cli("topic", "update", topic, "--access", "read")
    eventually(lambda: wire.queue_data(topic) == (3, 3, 4), "the new permission")
    assert "--yes" in cli("topic", "update", topic, "--queues", 2, status=Exit.USAGE).err
    described = cli.json("topic", "describe", topic)
    assert described["type"] == "fifo"
    assert [queue["next_offset"] for queue in described["queues"]] == [1, 0, 0]
    assert (
        f'Did you mean "{topic}"'
        in cli("topic", "describe", f"x{topic}", status=Exit.NOT_FOUND).err
    )

    cli("topic", "delete", topic, status=Exit.USAGE)
    for answer, status in ("\n", Exit.FAILED), (" Y\n", Exit.OK):
        with cli.on_terminal("topic", "delete", topic) as terminal:
            terminal.expect("and its 1 message? [y/N]")
            terminal.type(answer)
            terminal.finish(status)
    assert wire.nameserver.call(requests.route(topic)).code == Reply.NO_SUCH_TOPIC
    assert wire.call(requests.topic_config(topic)).code == Reply.NO_SUCH_TOPIC


def test_a_group_shows_its_lag_and_members_and_is_deleted_once_empty(cli, wire, topic, group):
    fill(wire, topic, group, committed=1)
    member = join(wire, group, {topic: "paid"}, client="evil\x1b[2J")
    assert cli.json("group", "lag", group)["lag"] == 2
    (row,) = (row for row in cli.json("group", "list") if row["group"] == group)
    assert [row[key] for key in ("state", "members", "lag", "topics")] == ["online", 1, 2, [topic]]
    assert cli.json("topic", "describe", topic)["groups"] == [{"group": group, "lag": 2}]
    shown = cli("group", "members", group).out
    assert "evil\\x1b[2J" in shown
    assert "paid" in shown

    assert "has members" in cli("group", "delete", group, "-y", status=Exit.FAILED).err
    wire.route(f"%RETRY%{group}")
    member.close()
    wire.wait_for_members(group, 0)
    cli("group", "delete", group, "--yes")
    assert wire.committed(topic, group) is None
    assert wire.nameserver.call(requests.route(f"%RETRY%{group}")).code == Reply.NO_SUCH_TOPIC
    for _ in range(2):  # Looking does not create it.
        cli("group", "why", group, status=Exit.NOT_FOUND)


def test_a_reset_does_what_it_shows(cli, wire, topic, group):
    fill(wire, topic, group, committed=2)

    def reset(*options):
        first, *_ = cli.json("group", "reset", group, *options)
        return first["replayed"], first["skipped"], wire.committed(topic, group)

    cli("group", "reset", group, "--to", "start", status=Exit.USAGE)
    assert reset("--to", "start", "--dry-run") == (2, 0, 2)
    assert reset("--to", "-1h", "--yes") == (2, 0, 0)
    assert reset("--to", 1, "--topic", topic, "--queue", 0, "--yes") == (0, 1, 1)
    assert reset("--to", "now", "--yes") == (0, 2, 3)
    assert (
        "from 0 to 3"
        in cli(
            "group", "reset", group, "--to", 9, "-t", topic, "-q", 0, "-y", status=Exit.USAGE
        ).err
    )


def why(cli, group, *options):
    return checks(
        cli.json("group", "why", group, "--watch", "250ms", *options, status=Exit.PROBLEMS),
        "problem",
    )


def test_why_tells_no_members_from_an_unread_queue_and_a_stuck_one(cli, wire, topic, group):
    fill(wire, topic, group)
    assert why(cli, group) == {"no-members"}
    member = join(wire, group, {topic: "*"})
    assert why(cli, group) == {"unread-queue"}
    ok(member.call(requests.pull(topic, group, 0)))
    assert why(cli, group) == {"stuck-offset"}
    with cli.start("group", "why", group, "--watch", "90s", "--json") as asking:
        ok(wire.call(requests.commit(topic, group, 3)))
        assert checks(finish(asking).rows()[0], "ok") & {"consuming", "caught-up"}
    ok(wire.call(requests.commit(topic, group, 7)))
    assert why(cli, group) == {"offset-beyond-end"}


def test_why_finds_what_bars_a_group(cli, wire, topic, group):
    fill(wire, topic, group)
    join(wire, group, {topic: "Paid || shipped", f"{topic}x": "*"})
    result = cli("group", "why", group, status=Exit.PROBLEMS)
    for words in "Their tags include paid", f"The topic {topic}x does not exist":
        assert words in " ".join(result.out.split())
    ok(wire.call(requests.command(353, {"group": group, "topic": topic, "readable": False})))
    assert why(cli, group, "--topic", topic) == {"forbidden"}
    ok(wire.call(requests.update_group(group, consumeEnable=False)))
    wire.create_topic(topic, 4, perm=2)
    eventually(lambda: wire.queue_data(topic)[2] == 2, "the new permission")
    assert why(cli, group, "--topic", topic) == {"paused", "topic-access"}


@contextmanager
def telling_subscriptions(stage, members):
    """Answers as real clients do when Apache's broker asks what they subscribe to."""

    def answer(connection, topic, tags):
        while (request := connection.request()).code != 307:
            pass
        reply = requests.command(0, {}, {"subscriptionSet": [{"topic": topic, "subString": tags}]})
        connection.socket.sendall(replace(reply, opaque=request.opaque, flag=1).encode())

    threads = [threading.Thread(target=answer, args=each) for each in members if stage.is_apache]
    for thread in threads:
        thread.start()
    yield
    for thread in threads:
        thread.join()


def test_why_finds_members_that_disagree_or_share_an_id(stage, cli, wire, topic, group):
    fill(wire, topic, group)
    members = [(join(wire, group, {topic: tags}, tags), topic, tags) for tags in ("paid", "*")]
    with telling_subscriptions(stage, members):
        assert why(cli, group) == {"subscription-conflict"}
    twins = unique("group")
    for _ in range(2):
        join(wire, twins, {topic: "*"}, "twin")
    assert why(cli, twins) == {"duplicate-client-id"}


def test_a_message_is_found_by_key_and_by_either_id(cli, wire, topic):
    sent = cli.json("send", topic, "wanted", "--key", "k1", "--key", "k2")
    cli("send", topic, "other", "--key", "k3")
    eventually(lambda: len(cli("tail", topic, "--exit").lines) == 2, "both messages")
    found = cli.json("message", topic, "--key", "k2")
    assert (found["body"], found["id"]) == ("wanted", sent["id"])
    for identity in found["id"], found["offset_id"].lower():
        assert cli("message", topic, identity, "--raw").out == "wanted"
    cli("message", topic, "--key", "k4", status=Exit.NOT_FOUND)
    cli("message", topic, "--key", "k1", "--until", "-1h", status=Exit.NOT_FOUND)


def test_timers_come_soonest_first_or_are_said_to_be_ramjets(stage, cli, topic):
    if stage.is_apache:
        assert "only Ramjet" in cli("timers", status=Exit.UNSUPPORTED).err
        return
    cli("send", topic, "--delay", "2h", stdin=b"late\n" * 600)
    cli("send", topic, "soon", "--at", "+1h", "--key", "first")
    result = cli.json("timers", topic, "--limit", 2)
    assert result["count"] == 601
    assert [timer["keys"] for timer in result["timers"]] == ["first", ""]


def test_status_and_top_show_the_broker_and_its_traffic(stage, cli, wire, topic, group):
    (row,) = cli.json("status")
    assert (row["state"], row["address"]) == ("up", str(stage.broker.remoting))
    assert row["version"].startswith("RocketMQ 5." if stage.is_apache else "Ramjet 0.")
    cli("status", "--broker", "other", status=Exit.NOT_FOUND)
    assert (
        "a broker's port" in cli("status", "-n", stage.broker.remoting, status=Exit.UNSUPPORTED).err
    )

    fill(wire, topic, group)
    with cli.start("top", "--interval", "100ms", "--json") as top:
        assert top.stdout.readline()
        wire.store(topic, b"more")

        def grows():
            sample = json.loads(top.stdout.readline())
            return any(each["topic"] == topic and each["in_per_s"] > 0 for each in sample["topics"])

        eventually(grows, "a rate")
    with cli.on_terminal("top") as terminal:
        terminal.expect("q quits")
        assert not terminal.echoes()
        terminal.type("q")
        assert terminal.finish().endswith(b"\x1b[?25h\x1b[?1049l")
        assert terminal.echoes()


@pytest.mark.long_on(*BROKERS)
def test_why_sees_a_real_consumer_catch_up_and_then_disagree(stage, cli, wire, app):
    with App(stage, app) as client:
        client.create_topic(4)
        consumer = client.push_consumer()
        cli("send", client.topic, "a", "b", "--tag", "paid")
        assert sorted(texts(consumer.receive(2))) == ["a", "b"]
        found = cli.json("group", "why", client.group, "--watch", "90s")
        assert checks(found, "ok") & {"consuming", "caught-up"}
        if stage.is_apache and app == "go":
            return  # Only asking tells there, and Go's answer may be empty.
        with telling_subscriptions(
            stage, [(join(wire, client.group, {client.topic: "paid"}), client.topic, "paid")]
        ):
            assert why(cli, client.group) == {"subscription-conflict"}
