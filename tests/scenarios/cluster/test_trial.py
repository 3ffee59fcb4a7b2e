"""tools/cluster, as its own output says to use it."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.process import Process
from support.cli import Cli
from support.waiting import PATIENCE_SECONDS

pytestmark = pytest.mark.ramjet_only("replica groups are Ramjet's own")

TOOL = Path(__file__).resolve().parents[3] / "tools" / "cluster"


@pytest.mark.own_core_plan
def test_the_trial_outlives_a_kill_brings_the_member_back_and_cleans_up(stage, tmp_path):
    def told(pattern):
        return trial.wait_for_output(pattern, PATIENCE_SECONDS)[1]

    ramjetd = str(Cli().path.with_name("ramjetd"))
    command = [str(TOOL), "--set", "cluster.lease=10m"]
    trial = Process(command, tmp_path / "trial", {"TMPDIR": str(tmp_path), "RAMJETD": ramjetd})
    try:
        told(r"(?m)^(ready)$")
        ramjet = Cli(RAMJET_NAMESERVER=told(r"RAMJET_NAMESERVER='(.*)'"))
        ramjet("send", "orders", stdin=b"hello\n")
        os.kill(int(told(r"kill -9 (\d+)")), signal.SIGKILL)
        victim = told(r"(\w) is down")
        trial.send_signal(signal.SIGUSR1)
        told(rf"({victim}) is starting")
        ramjet("cluster", "wait")
        assert ramjet("tail", "orders", "--from", "start", "--count", 1).lines == ["hello"]

        pids = re.findall(r"(?m)(?:^\w +|as process )(\d+)\b", trial.stdout())
        trial.send_signal(signal.SIGINT)
        assert trial.wait(PATIENCE_SECONDS) == 0
    finally:
        trial.kill()
    assert len(pids) == 4
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)
    assert not list(tmp_path.glob("ramjet-cluster-*"))
