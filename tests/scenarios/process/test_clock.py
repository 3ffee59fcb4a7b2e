"""Steps of the wall clock, which libfaketime makes for the broker's process alone."""

import time
from pathlib import Path

import pytest

from harness.ramjet import ramjetd_path
from support import deferred, requests
from support.load import QUEUES, Ledger
from support.waiting import now_ms
from support.wire import Wire, ok

HOUR = 3600
YEARS = 5 * 365 * 24 * HOUR


def fake_clock(file):
    """A prefix for a command, whose wall clock is then ahead by the seconds in `file`."""
    if b"__tsan_init" in ramjetd_path().read_bytes():
        pytest.skip("ThreadSanitizer cannot start under libfaketime")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return [
        "env",
        f"LD_PRELOAD={library}",
        f"FAKETIME_TIMESTAMP_FILE={file}",
        "FAKETIME_NO_CACHE=1",
        "FAKETIME_DONT_FAKE_MONOTONIC=1",
        "ASAN_OPTIONS=verify_asan_link_order=0",
    ]


def step(file, seconds):
    file.with_suffix(".new").write_text(f"{seconds:+}\n")
    file.with_suffix(".new").replace(file)


@pytest.mark.own_core_plan
@pytest.mark.long_on("five-threads")
def test_steps_of_an_hour_and_of_years_under_traffic_expire_nothing(stage, seed, group, tmp_path):
    clock = tmp_path / "clock"
    step(clock, 0)
    ledger = Ledger(seed)
    with stage.own_broker(prefix=fake_clock(clock)) as broker, Wire(broker) as wire:
        wire.create_topic(ledger.topic, QUEUES)
        for topic in ("old", "quiet", "timers", "probe"):
            wire.create_topic(topic, 1)
        # More than a segment, so that retention has one that it could take.
        for _ in range(10):
            wire.store("old", bytes(4_000_000))
        ok(wire.call(requests.heartbeat("member", group, {"quiet": "*"})))
        assert wire.lock(group, "member", "quiet", [0]) == [0]
        parked = wire.connect()
        parked.send(requests.pull("quiet", group, 0, park_ms=600_000))
        ok(wire.call(deferred.timed("timers", b"later", TIMER_DELAY_SEC="1800")))

        with ledger.sending(broker):
            for count, seconds in enumerate((HOUR, -HOUR, YEARS, -YEARS), 1):
                sent = time.monotonic()
                ok(wire.call(deferred.timed("timers", b"soon", TIMER_DELAY_MS="300")))
                step(clock, seconds)
                ledger.wait_for_acknowledgements(100)
                assert wire.wait_for_records("timers", count)[-1].body == b"soon"
                assert time.monotonic() - sent >= 0.3
                assert wire.members(group) == ["member"]
                assert wire.lock(group, "rival", "quiet", [0]) == []
                wire.store("probe", b"now")
            latest_ms = wire.wait_for_records("probe", 4)[-1].stored_ms
            assert latest_ms > now_ms() + 1000 * (YEARS - HOUR), "the clock did not step"
            wire.store("quiet", b"at last")
            ok(parked.receive())
        wire.close()
        step(clock, YEARS)
        broker.start()
        ledger.check_new(wire)
        assert len(wire.bodies("old")) == 10
