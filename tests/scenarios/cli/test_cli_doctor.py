"""`ramjet doctor`, on made-up hosts."""

import subprocess

import pytest

from harness.ramjet import ramjetd_path
from support.cli import Exit, checks

pytestmark = [pytest.mark.own_core_plan, pytest.mark.long_on("five-threads")]
CPU = "sys/devices/system/cpu"


def interrupts(name, busy_cpu):
    counts = " ".join("900000" if cpu == busy_cpu else "3" for cpu in range(16))
    heading = " ".join(f"CPU{cpu}" for cpu in range(16))
    return f"  {heading}\n 24: {counts} PCI-MSIX {name}\nLOC: {'7777777 ' * 16} Local timer\n"


def host(root, changes):
    """A tuned host of eight cores, with two threads each."""
    files = {
        f"{CPU}/online": "0-15",
        "proc/self/status": "Name:\tx\nCpus_allowed_list:\t0-15",
        "proc/self/limits": "Max open files     1024     524288     files",
        "proc/self/mountinfo": "1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
        "2 1 0:9 / /my\\040data rw - tmpfs tmpfs rw",
        "proc/meminfo": "MemAvailable: 8000000 kB\nHugePages_Free: 512\nHugepagesize: 2048 kB",
        "proc/interrupts": interrupts("eth0", 0),
        "proc/sys/kernel/osrelease": "6.1.0-18-amd64",
        "sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never",
    }
    for cpu in range(16):
        files[f"{CPU}/cpu{cpu}/topology/thread_siblings_list"] = f"{cpu % 8},{cpu % 8 + 8}"
        files[f"{CPU}/cpu{cpu}/cpufreq/scaling_governor"] = "performance"
    for name, text in (files | changes).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return "doctor", "--root", root


ISOLATED = {f"{CPU}/isolated": "6-7,14-15", "proc/self/status": "Cpus_allowed_list:\t0-5,8-13"}
NODES = {
    "sys/devices/system/node/node0/cpulist": "0-2,8-10",
    "sys/devices/system/node/node1/cpulist": "3-7,11-15",
}


@pytest.mark.parametrize(
    ("changes", "plan"),
    [
        ({}, ["1-2", "3-4", "0,5-8,13-15"]),
        ({"proc/interrupts": interrupts("nvme0q1", 10)}, ["1,3", "4-5", "0,2,6-8,10,14-15"]),
        (NODES, ["3", "4", "0-2,5-10,13-15"]),
        (ISOLATED, ["6", "7", "0-5,8-13", "always"]),
        (ISOLATED | {"proc/interrupts": interrupts("nvme0q1", 6)}, ["7", "6", "0-5,8-13"]),
        ({"proc/self/status": "Cpus_allowed_list:\t3"}, ["3", "3", "3"]),
    ],
)
def test_the_plan_fits_the_host(offline, tmp_path, changes, plan):
    assert list(offline.json(*host(tmp_path, changes))["plan"].values()) == plan


def test_each_fault_is_found_and_none_on_a_tuned_host(offline, tmp_path):
    assert not checks(
        offline.json(*host(tmp_path, {}), "--strict", "--dir", "/my database"), "warning", "problem"
    )
    faults = ISOLATED | {
        f"{CPU}/cpu7/cpufreq/scaling_governor": "powersave",
        "proc/interrupts": interrupts("eth0", 6),
        "proc/self/limits": "Max open files     1024     4096     files",
        "proc/meminfo": "MemAvailable: 100000 kB",
        "proc/sys/net/core/somaxconn": "128",
        "sys/fs/cgroup/cpu.max": "50000 100000",
        "sys/dev/block/8:1/queue/scheduler": "none [bfq]",
        "sys/devices/system/clocksource/clocksource0/current_clocksource": "hpet",
        "sys/kernel/mm/transparent_hugepage/enabled": "always madvise [never]",
    }
    result = offline.json(*host(tmp_path, faults))
    assert checks(result, "warning") == {
        *("governor", "interrupts", "open-files", "memory", "backlog", "cpu-quota", "scheduler"),
        *("clock", "transparent-huge-pages"),
    }
    assert all("advice" in each for each in result["findings"] if each["level"] == "warning")
    assert result["affinity"] == "0-13"
    offline(*host(tmp_path, faults), "--strict", status=Exit.PROBLEMS)
    for fault in (
        {"proc/sys/kernel/osrelease": "5.15.0"},
        {"proc/sys/kernel/io_uring_disabled": "2"},
    ):
        result = offline.json(
            *host(tmp_path, fault), "--dir", "/my data/store", status=Exit.PROBLEMS
        )
        assert checks(result, "problem") == {"io_uring", "file-system"}


def test_the_broker_accepts_the_plan_for_this_host(offline, tmp_path):
    with offline.start("doctor", "--dir", tmp_path / "not/yet") as doctor:
        shown = doctor.stdout.read().decode()
        assert doctor.wait() in (Exit.OK, Exit.PROBLEMS)
    (tmp_path / "plan.conf").write_text(shown[shown.index("[cores]") :].split("\n\n")[0])
    if "CPUAffinity" not in shown:
        subprocess.run([ramjetd_path(), "-c", tmp_path / "plan.conf", "--check"], check=True)
    assert "has io_uring" in shown
