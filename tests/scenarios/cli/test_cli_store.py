"""`ramjet store`, on what a real broker has written."""

import hashlib
import shutil
import subprocess

import pytest

from support.cli import Cli, Exit, checks
from support.damage import overwrite
from support.waiting import eventually

pytestmark = [pytest.mark.own_core_plan, pytest.mark.long_on("five-threads")]
FIRST_SEGMENT = "0000000000000000.log"


@pytest.fixture(scope="module")
def written(stage, tmp_path_factory):
    copy = tmp_path_factory.mktemp("written") / "store"
    with stage.own_broker() as broker:
        cli = Cli(broker, RAMJET_NEW_SECRET="never to be shown")
        for body in "first", "second\x1b", "third":
            cli("send", "orders", body, "--queue", 0)
        cli("send", "later", "timed", "--delay", "1h")
        cli("user", "create", "shop")
        assert "in use" in cli("store", "verify", broker.store_directory, status=Exit.FAILED).err
        broker.stop()
        shutil.move(broker.store_directory, copy)
    yield copy
    shutil.rmtree(copy)


@pytest.fixture
def store(written, tmp_path):
    subprocess.run(["cp", "-r", "--sparse=always", written, tmp_path], check=True)
    return tmp_path / "store"


def state_of(store):
    def head(path):
        with path.open("rb") as file:
            return hashlib.sha256(file.read(1 << 20)).digest()

    return {path.name: (path.stat().st_mtime_ns, head(path)) for path in store.iterdir()}


def records(offline, store, *options, **keywords):
    return offline(
        "store", "dump", store, "--kind", "record", "--bodies", "--json", *options, **keywords
    ).rows()


def test_a_sound_store_is_verified_and_dumped_without_secrets(offline, written):
    result = offline.json("store", "verify", written)
    assert checks(result, "ok") == {"damage", "checkpoint"}
    assert {row["kind"]: row["entries"] for row in result["kinds"]}["record"] == 3
    rows = records(offline, written)
    assert [(row["offset"], row["body"]) for row in rows] == [
        (0, "first"),
        (1, "second\x1b"),
        (2, "third"),
    ]
    assert records(offline, written, "--start", rows[1]["position"], "--count", 1) == rows[1:2]
    everything = offline("store", "dump", written, "--bodies", "--json").rows()
    (account,) = (row for row in everything if row.get("account") == "shop")
    assert set(account) == {"position", "kind", "size_bytes", "object_id", "account"}
    assert all(
        set(row) == {"position", "kind", "size_bytes"}
        for row in everything
        if row["kind"] == "echo"
    )
    shown = offline("store", "dump", written, "--bodies", "--topic", "later").lines
    assert [line.split()[1] for line in shown] == ["object", "timer"]


def test_damage_is_located_and_nothing_is_written(offline, store):
    position = records(offline, store)[1]["position"]
    overwrite(store / FIRST_SEGMENT, position + 100, b"\xff\xfe")
    overwrite(store / "checkpoint", 60, b"\xff\xfe")
    before = state_of(store)
    result = offline.json("store", "verify", store, status=Exit.PROBLEMS)
    assert checks(result, "problem") == {"damage", "checkpoint"}
    (damage,) = result["damage"]
    assert damage["file"] == FIRST_SEGMENT
    assert 0 <= position - damage["file_offset"] < damage["length_bytes"]
    assert [row["body"] for row in records(offline, store, status=Exit.PROBLEMS)] == [
        "first",
        "third",
    ]
    assert state_of(store) == before


def test_a_torn_tail_is_no_problem_unless_a_checkpoint_lies_beyond(offline, store):
    position = records(offline, store)[2]["position"]
    overwrite(store / FIRST_SEGMENT, position + 100, bytes(1 << 20))
    assert checks(offline.json("store", "verify", store, status=Exit.PROBLEMS), "problem") == {
        "lost-end"
    }
    (store / "checkpoint").unlink()
    before = state_of(store)
    assert checks(offline.json("store", "verify", store), "note") == {"torn-tail"}
    assert state_of(store) == before


def test_a_directory_that_is_no_store_is_left_alone(offline, tmp_path):
    assert "no Ramjet store" in offline("store", "dump", tmp_path, status=Exit.NOT_FOUND).err
    offline("store", "verify", tmp_path / "absent", status=Exit.NOT_FOUND)
    assert list(tmp_path.iterdir()) == []


def test_the_holes_that_retention_makes_are_no_damage(stage):
    with stage.own_broker({"store.retention": "1ms"}) as broker:
        cli = Cli(broker)
        cli("send", "held", "read", "awaited", "--queue", 0)
        cli("tail", "held", "--group", "slow", "--from", "start", "--count", 1)
        cli("send", "expiring", stdin=(b"x" * (1 << 20) + b"\n") * 36)
        first = broker.store_directory / FIRST_SEGMENT
        eventually(lambda: first.stat().st_blocks < 8192, "a thinned segment")
        broker.stop()
        assert cli.json("store", "verify", broker.store_directory)["damage"] == []
        assert records(cli, broker.store_directory, "--topic", "held")[-1]["body"] == "awaited"


def test_a_bad_page_of_the_key_index_is_noted(stage):
    with stage.own_broker() as broker:
        cli = Cli(broker)
        cli("send", "keyed", "--key", "k", stdin=(b"x" * (1 << 20) + b"\n") * 34)
        index = broker.store_directory / "0000000000000000.keys"
        eventually(index.exists, "a file of the key index")
        broker.stop()
        assert "key-index" in checks(cli.json("store", "verify", broker.store_directory), "ok")
        overwrite(index, index.stat().st_size - 2, b"\xff\xfe")
        assert checks(cli.json("store", "verify", broker.store_directory), "note") == {"key-index"}
