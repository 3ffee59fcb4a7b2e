"""A replica group through the `ramjet` command, the C client, the metrics and the console."""

import re
from pathlib import Path

import pytest

from harness.browser import Browser
from support.cli import Cli, Exit, checks, finish
from support.replicas import stored
from support.stage import unique
from support.waiting import eventually
from support.web import get

pytestmark = [
    pytest.mark.ramjet_only("replica groups are Ramjet's own"),
    pytest.mark.own_core_plan,
]

ROOT = Path(__file__).resolve().parents[3]


def cli_of(*members):
    return Cli(RAMJET_NAMESERVER=",".join(str(member.nameserver) for member in members))


def roles(result):
    (group,) = result["groups"]
    return {member["name"]: member["role"] for member in group["members"]}


def test_any_member_shows_the_group_and_hands_it_over(replicas):
    leader, (heir, other) = replicas.leader(), replicas.followers()
    cli = cli_of(other)
    assert roles(cli.json("cluster")) == {
        leader.member_name: "leader",
        heir.member_name: "follower",
        other.member_name: "follower",
    }
    assert "3 of 3 in sync (writes need 2), etcd answers" in cli("cluster").out
    assert cli.json("status")[0]["replicas"] == "3/3"
    cli("cluster", "hand-over", "nobody", status=Exit.NOT_FOUND)
    cli("cluster", "--broker", "broker-z", status=Exit.NOT_FOUND)
    cli("cluster", "forget", heir.member_name, "--yes", status=Exit.FAILED)

    assert f"{heir} leads broker-a" in cli("cluster", "hand-over", heir.member_name).out
    assert heir.status()["accepts"]
    epoch = replicas.charter().epoch
    assert cli.json("cluster", "hand-over", heir.member_name)["groups"][0]["epoch"] == epoch
    cli("cluster", "wait")
    assert roles(cli.json("cluster", "hand-over"))[heir.member_name] != "leader"


def test_the_commands_say_what_a_group_lacks_and_wait_for_it(replicas):
    leader, followers = replicas.leader(), replicas.followers()
    cli, topic, group = cli_of(leader), unique("topic"), unique("group")
    cli("send", topic, "first")
    cli("tail", topic, "--group", group, "--from", "start", "--count", 1)
    followers[0].kill()
    assert str(followers[0]) in cli("cluster", "wait", "--timeout=0.3s", status=Exit.PROBLEMS).err
    followers[1].kill()
    eventually(lambda: not leader.status()["accepts"], "the leader to miss its followers")

    assert "refuses writes" in cli("cluster", status=Exit.PROBLEMS).err
    assert cli.json("status", status=Exit.PROBLEMS)[0]["state"] == "refusing"
    assert "replicas" in checks(cli.json("group", "why", group, status=Exit.PROBLEMS), "problem")
    assert get(leader, "/healthz").status == 200

    with cli_of(followers[0]).start("cluster", "wait", "--json") as waiting:
        for member in followers:
            member.start()
        (result,) = finish(waiting).rows()
    assert result["groups"][0]["in_sync"] == 3


@pytest.mark.parametrize("order", [[], ["--order-key", "k"]], ids=["spread", "ordered"])
def test_a_send_waits_for_the_next_leader(replicas, order):
    cli, topic = cli_of(replicas.leader(), *replicas.followers()), unique("topic")
    cli("topic", "create", topic, "--queues", 1)
    with cli.start("send", topic, "--timeout", "1m", *order) as sender:
        sender.stdin.write(b"before\n")
        sender.stdin.flush()
        eventually(lambda: stored(replicas.leader(), topic), "the first message")
        replicas.leader().kill()
        finish(sender, stdin=b"after\n")
    assert list(dict.fromkeys(stored(replicas.leader(), topic))) == [b"before", b"after"]


def test_every_member_has_the_metrics_and_keeps_them_through_changes_of_role(replicas):
    texts = ["tools/monitoring/alerts.yml", "tools/monitoring/grafana.json", "docs/monitoring.md"]
    named = re.findall(r"ramjet_cluster_\w+", "".join((ROOT / each).read_text() for each in texts))
    replicas.hand_over()
    leader = replicas.settle()
    for member in replicas.members:
        eventually(lambda it=member: get(it, "/readyz").status == 200, f"{member} to be ready")
        metrics = member.metrics()
        assert metrics.total("ramjet_cluster_leader") == (member is leader)
        assert metrics.total("ramjet_cluster_member_in_sync") == 3
        assert get(member, "/api/status").json()["replicas"]["leader"] == leader.member_name
    assert all(leader.metrics().samples(name) for name in set(named))
    answer = get(replicas.followers()[0], "/api/topics")
    assert (answer.status, f"the leader is {leader}" in answer.text) == (503, True)


@pytest.mark.long_on("one-core", "five-threads")
def test_the_console_shows_the_members_and_a_follower_names_the_leader(replicas, tmp_path):
    leader, follower = replicas.leader(), replicas.followers()[0]
    with Browser(tmp_path) as browser:
        for address, text in (
            (f"{leader.http}/", "3 of 3 in sync"),
            (f"{follower.http}/", "3 of 3 in sync"),
            (f"{follower.http}/#topics", f"The leader is {leader}, at {leader.remoting}"),
        ):
            browser.open(f"http://{address}")
            browser.wait_for(f"document.querySelector('main')?.textContent.includes('{text}')")
