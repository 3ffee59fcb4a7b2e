"""A broker that is started from a file, reloaded, and watched by a service manager."""

import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import RamjetBroker
from harness.records import decode_records
from support import requests
from support.requests import Reply, command
from support.waiting import PATIENCE_SECONDS, eventually
from support.wire import Wire, ok

pytestmark = pytest.mark.own_core_plan

BROKER_CONF = Path(__file__).parents[2] / "control" / "broker.conf"
MIB = 1 << 20


class FileBroker(RamjetBroker):
    def __init__(self, directory, text, **options):
        super().__init__(directory, {"store.segment_size": "32MiB"}, **options)
        self.file = self.directory / "broker.conf"
        self.file.write_text(text)

    def command(self):
        return [*super().command(), "-c", str(self.file)]

    def reload(self, text):
        """Returns what the broker logged about it."""
        self.file.write_text(text)
        seen = len(self.process.stderr())
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded" in self.process.stderr()[seen:], "the reload")
        return self.process.stderr()[seen:]


@pytest.fixture
def run(stage, tmp_path):
    return lambda text, **options: stage.running(FileBroker(tmp_path, text, **options))


def test_the_keys_of_apaches_own_file_start_a_broker(run):
    text = "\ufeff" + BROKER_CONF.read_text().replace("\n", " \r\n")
    with run(text) as broker, Wire(broker) as wire:
        wire.store("orders", b"one")
        values = wire.config()
        assert (values["store.retention"], values["store.sync"]) == ("36h", "always")
        assert "no meaning here: brokerId, deleteWhen, brokerRole" in broker.process.stderr()


@pytest.mark.parametrize("inside", ["", "commitlog"])
def test_apaches_store_is_refused_untouched(stage, tmp_path, inside):
    store = tmp_path / "old [store]"
    (store / "commitlog").mkdir(parents=True)
    (store / "commitlog" / "00000000000000000000").write_bytes(b"theirs")

    def listing():
        return {path: path.stat().st_ctime_ns for path in [store, *store.rglob("*")]}

    before = listing()
    broker = FileBroker(tmp_path, "")
    broker.settings["store.dir"] = str(store / inside)
    done = subprocess.run(
        broker.command(), capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    broker.close()
    assert done.returncode == 2
    assert "holds Apache RocketMQ's store" in done.stderr
    assert listing() == before


def test_sighup_changes_limits_and_a_bad_file_changes_nothing(run):
    with run("") as broker, Wire(broker) as wire:
        wire.store("first", bytes(2000))
        log = broker.reload(
            "maxMessageSize=1024\nmessageDelayLevel=1ms\nbroker.max_topics=1\n"
            "net.max_connections_per_ip=1\nmessageIndexEnable=false\n"
        )
        assert "broker.max_message_size is now 1KiB" in log
        assert "store.key_index stays true until a restart" in log
        assert wire.call(requests.send("first", bytes(2000))).code == Reply.MESSAGE_ILLEGAL
        assert "broker.max_topics" in wire.call(requests.send("second", b"x")).remark
        ok(wire.call(requests.send("first", b"late", {"DELAY": "18"})))
        wire.wait_until_readable("first", 2, 0)
        late = ok(wire.call(requests.pull("first", "readers", 1)))
        assert [each.body for each in decode_records(late.body)] == [b"late"]
        with pytest.raises(ConnectionError):
            wire.connect().call(command(26, {}))

        before = wire.config()
        log = broker.reload("maxMessageSize=4096\nfileReservedTime=soon\n")
        assert 'broker.conf:2: fileReservedTime (store.retention): cannot be "soon"' in log
        assert "nothing has changed" in log
        assert wire.config() == before


def test_a_shorter_retention_takes_effect_at_once(run):
    with run("") as broker, Wire(broker) as wire:
        for _ in range(24):
            wire.store("old", bytes(3 * MIB))

        def oldest():
            return ok(wire.call(requests.min_offset("old"))).number("offset")

        assert oldest() == 0
        ok(wire.call(command(25, {}, b"store.retention=1ms")))
        eventually(lambda: oldest() > 0, "the oldest messages to go")


def test_the_service_manager_hears_of_each_state(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("n") / "notify"
    prefix = ["env", f"NOTIFY_SOCKET={path}", "WATCHDOG_USEC=400000"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(path))
        manager.settimeout(PATIENCE_SECONDS)

        def next_state():
            while (message := manager.recv(4096).decode()) == "WATCHDOG=1":
                pass
            return message

        with run("", prefix=prefix) as broker:
            assert next_state() == "STATUS=Recovering the store"
            assert next_state() == "READY=1\nSTATUS=Serving"
            assert [manager.recv(4096) for _ in range(3)] == [b"WATCHDOG=1"] * 3
            broker.file.write_text("nonsense")
            broker.process.send_signal(signal.SIGHUP)
            assert next_state().startswith("RELOADING=1\nMONOTONIC_USEC=")
            assert next_state().startswith("READY=1\nSTATUS=Serving; the last reload failed")
        assert next_state().startswith("STOPPING=1")
