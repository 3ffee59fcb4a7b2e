"""A full disk, a hung disk, damaged files and backups, on the real binary."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness.errors import HarnessError
from harness.ramjet import ramjetd_path
from harness.records import decode_records
from support import requests
from support.damage import overwrite
from support.requests import Reply
from support.waiting import eventually
from support.wire import Wire, ok

pytestmark = [pytest.mark.own_core_plan, pytest.mark.long_on("five-threads")]

MANUAL = Path(__file__).resolve().parents[3] / "docs" / "durability.md"
FIRST_SEGMENT = "0000000000000000.log"
BLOCK = 4096
BIG = bytes(1 << 20)


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options)


@contextmanager
def small_volume(directory, megabytes):
    """Mounts ext4 on `directory`, or tmpfs where there are no loop devices, and yields which."""
    if os.geteuid() != 0:
        pytest.skip("mounting a file system needs root")
    directory.mkdir()
    image = directory.with_suffix(".img")
    run("mkfs.ext4", "-q", "-m", "0", "-b", str(BLOCK), image, f"{megabytes}M")
    try:
        try:
            run("mount", "-o", "loop", image, directory)
            kind = "ext4"
        except subprocess.CalledProcessError:
            run("mount", "-t", "tmpfs", "-o", f"size={megabytes}M", "tmpfs", directory)
            kind = "tmpfs"
        try:
            yield kind
        finally:
            run("umount", "--lazy", directory)
    finally:
        image.unlink()


def fill_volume(path):
    with path.open("wb") as file:
        size, step = 0, 1 << 30
        while step >= BLOCK:
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), size, step)
            size, step = path.stat().st_size, step // 2


def position_of(reply):
    return int(reply.fields["msgId"][-16:], 16)


def follow_manual(heading, **variables):
    """Runs the commands that stand under a heading of the manual."""
    section = MANUAL.read_text().split(f"### {heading}\n")[1].split("\n#")[0]
    commands = re.findall(r"^    (.+)$", section, re.MULTILINE)
    assert commands
    path = f"{ramjetd_path().parent}:{os.environ['PATH']}"
    return run("sh", "-ec", "\n".join(commands), env=os.environ | variables | {"PATH": path})


def test_a_full_disk_refuses_sends_serves_consumers_and_recovers_by_itself(stage, group):
    broker = stage.new_broker({"store.min_free": "8MiB"})
    volume = broker.store_directory
    with small_volume(volume, 256), stage.running(broker), Wire(broker) as wire:
        wire.create_topic("orders", 1)
        ok(wire.call(requests.update_group(group)))
        eventually((volume / "spare.1").exists, "the spare segments")
        fill_volume(volume / "unrelated")
        stored = 0
        while (reply := wire.call(requests.send("orders", BIG))).code == Reply.SUCCESS:
            stored += 1
        assert (reply.code, stored > 0) == (Reply.SERVICE_UNAVAILABLE, True)
        assert "the disk is full" in reply.remark
        assert "max_size" not in reply.remark
        assert broker.metrics().total("ramjet_store_full") == 1

        # Each takes a block, so together they need more than the last segment has left.
        for number in range(2500):
            ok(wire.call(requests.commit("orders", group, number % stored)))
        ok(wire.call(requests.commit("orders", group, stored)))
        broker.kill()
        wire.close()
        broker.start()
        assert wire.committed("orders", group) == stored
        assert wire.bodies("orders") == [BIG] * stored
        assert wire.call(requests.send("orders", BIG)).code == Reply.SERVICE_UNAVAILABLE

        (volume / "unrelated").unlink()
        eventually(lambda: wire.call(requests.send("orders", BIG)).code == 0, "sends to resume")
        assert wire.max_offset("orders") == stored + 1


def test_a_hung_disk_does_not_hold_up_a_stop(stage):
    broker = stage.new_broker({"store.min_free": "0", "store.stop_timeout": "1s"})
    volume = broker.store_directory
    with small_volume(volume, 128) as kind, Wire(broker) as wire:
        if kind != "ext4":
            pytest.skip("tmpfs cannot be frozen")
        broker.start()
        wire.create_topic("orders", 1)
        wire.store("orders", b"kept")
        run("fsfreeze", "--freeze", volume)
        try:
            broker.process.send_signal(signal.SIGTERM)
            eventually(lambda: "store.stop_timeout" in broker.process.stderr(), "it to give up")
        finally:
            run("fsfreeze", "--unfreeze", volume)
        assert broker.process.wait(60) == 1
        with pytest.raises(HarnessError, match="had exited"):
            broker.kill()
        wire.close()
        broker.settings["store.stop_timeout"] = "60s"
        with stage.running(broker):
            assert wire.bodies("orders") == [b"kept"]


def test_lost_shortened_and_zeroed_checkpoints_cost_no_message_topic_or_offset(stage, group):
    harms = [
        lambda path: overwrite(path, 0, bytes(path.stat().st_size)),
        lambda path: os.truncate(path, 100),
        Path.unlink,
    ]
    with stage.own_broker() as broker, Wire(broker) as wire:
        wire.create_topic("orders", 3)
        ok(wire.call(requests.update_group(group)))
        for count, harm in enumerate(harms, 1):
            wire.store("orders", b"message")
            ok(wire.call(requests.commit("orders", group, count)))
            wire.close()
            broker.stop()
            for path in broker.store_directory.glob("checkpoint*"):
                harm(path)
            broker.start()
            assert harm is Path.unlink or "is damaged; rebuilding" in broker.process.stderr()
            assert wire.queue_data("orders") == (3, 3, 6)
            assert wire.bodies("orders") == [b"message"] * count
            assert wire.committed("orders", group) == count


def test_a_damaged_message_is_named_counted_and_passed_over(stage, group):
    with stage.own_broker() as broker, Wire(broker) as wire:
        wire.create_topic("orders", 1)
        sent = [wire.store("orders", body) for body in (b"first", b"second", b"third")]
        wire.close()
        broker.stop()
        overwrite(broker.store_directory / FIRST_SEGMENT, position_of(sent[1]) + 137, b"?")
        broker.start()
        reply = ok(wire.call(requests.pull("orders", group, 0)))
        assert [record.body for record in decode_records(reply.body)] == [b"first", b"third"]
        assert reply.number("nextBeginOffset") == 3
        assert 'message of topic "orders", queue 0 at offset 1' in broker.process.stderr()
        assert broker.metrics().total("ramjet_damaged_reads_total") == 1


def test_a_lost_change_stops_the_broker_until_it_is_repaired_as_the_manual_says(stage):
    with stage.own_broker() as broker, Wire(broker) as wire:
        wire.create_topic("kept", 1)
        start = position_of(wire.store("kept", b"before")) // BLOCK * BLOCK + BLOCK
        wire.create_topic("lost", 1)
        wire.close()
        broker.kill()  # So that no second copy comes after this point.
        broker.start()
        end = position_of(wire.store("kept", b"after")) // BLOCK * BLOCK
        wire.close()
        broker.kill()
        overwrite(broker.store_directory / FIRST_SEGMENT, start, bytes(end - start))
        with pytest.raises(HarnessError, match=r"(?s)status 1.*could return.*ramjet store repair"):
            broker.start()
        follow_manual("Repair", STORE=str(broker.store_directory))
        broker.start()
        assert wire.bodies("kept") == [b"before", b"after"]


def test_a_backup_is_made_and_restored_as_the_manual_says(stage, group, tmp_path):
    with stage.own_broker() as broker, Wire(broker) as wire:
        names = {"STORE": str(broker.store_directory), "BACKUP": str(tmp_path / "ramjet.tar")}
        wire.create_topic("orders", 1)
        ok(wire.call(requests.update_group(group)))
        wire.store("orders", b"saved")
        ok(wire.call(requests.commit("orders", group, 1)))
        wire.close()
        broker.stop()
        follow_manual("Backup", **names)

        broker.start()
        wire.store("orders", b"too late")
        wire.close()
        broker.stop()
        follow_manual("Restore", **names)
        broker.start()
        assert wire.bodies("orders") == [b"saved"]
        assert wire.committed("orders", group) == 1
        assert " error: " not in broker.process.stderr()
