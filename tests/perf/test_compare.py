"""The comparison's arithmetic and choices, with no broker."""

import json
from collections import Counter
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import pytest

from bench import cgroup, compare, load, machine
from bench.peers import Stage
from bench.results import Result, read_results, save_results
from bench.rig import FULL, Rig
from bench.rows import FOOTPRINT, LONE, ROW, ROWS, SEND_1K
from bench.setups import UNSYNCED
from bench.table import format_figure, judge, render
from harness import HarnessError


def results_for(name, ramjet, apache):
    row = ROW[name]
    return {
        trial.key: Result(runs=[{row.metric: value} for value in values])
        for trial, values in zip(row.trials, (ramjet, apache), strict=True)
        if values is not None
    }


@pytest.mark.parametrize(
    ("name", "ramjet", "apache", "ratio", "verdict"),
    [
        ("send-1k", [1, 2000, 9999], [100], 20, "met"),
        ("send-1k", [1999], [100], 19.99, "missed"),
        ("p99", [125], [1000], 0.125, "met"),
        ("p99", [126], [1000], 0.126, "missed"),
        ("idle", [0], [5], 0, "met"),
        ("stomp-idle", [7.5], [75], 0.1, "met"),
        ("stomp-idle", [8], None, None, "missed"),
        ("java-p50", [1], [2], 0.5, ""),
        ("send-1k", [2000], None, None, ""),
        ("send-1k", [2000], [], None, "failed"),
        ("send-1k", [2000], [0], None, "failed"),
    ],
)
def test_the_medians_are_judged_in_the_direction_of_the_metric(
    name, ramjet, apache, ratio, verdict
):
    line = judge(ROW[name], results_for(name, ramjet, apache))
    assert (line.ratio, line.verdict) == (ratio, verdict)


def test_an_error_from_ramjet_fails_its_row_even_in_a_smoke_test():
    row, results = ROW["send-1k"], results_for("send-1k", [1], [1])
    ramjet, apache = (results[trial.key] for trial in row.trials)
    apache.runs[0] |= {"errors": 7, "refused_with_2": 5}
    assert judge(row, results, smoke=True).verdict == ""
    assert "had 7 errors, 5 with code 2" in render([row], results)
    ramjet.runs[0]["errors"] = 1
    assert judge(row, results, smoke=True).verdict == "failed"


def test_the_table_shows_figures_ratio_target_and_verdict():
    line = render([ROW["p99"]], results_for("p99", [551.2], [8000])).splitlines()[2]
    cells = [cell.strip() for cell in line.split("|")[3:-1]]
    assert cells == ["551 µs", "8.00 ms", "0.0689", "≤ 0.125", "met"]
    assert format_figure("rate", 2_034_567) == "2,030,000/s"
    assert all(format_figure(row.metric, 1) for row in ROWS)


def test_shared_work_is_planned_once_and_the_footprint_first():
    stages = compare.plan(ROWS, ["apache"])
    trials = [trial.key for each in stages.values() for trial in each]
    assert len(trials) == len(set(trials))
    assert [setup.name for setup in stages] == [
        "unsynced",
        "signed",
        "reads",
        "cold",
        "sync-flush",
        "timers",
    ]
    assert stages[UNSYNCED][0].work is FOOTPRINT


def test_the_sides_of_a_row_follow_each_other():
    stages = compare.plan(compare.choose_rows(["send-1k", "backlog"]), ["apache", "ramjet"])
    assert [setup.peer.name for setup in stages] == ["ramjet", "apache", "ramjet", "apache"]


def test_names_and_keys_each_mean_one_thing():
    assert len(compare.NAMES) == len(set(compare.NAMES))
    trials = {trial for row in ROWS for trial in row.trials}
    assert len({trial.key for trial in trials}) == len(trials)
    assert {row.plain for row in ROWS if row.plain} <= trials


def test_a_broker_whose_results_are_all_known_is_not_started():
    rows = compare.choose_rows(["nats"])
    stages = compare.plan(rows, ["nats"], leave_out={ROW["nats-synced"].theirs.key})
    assert [setup.name for setup in stages] == ["unsynced"]


def test_a_broker_that_dies_fails_only_what_it_has_left(monkeypatch):
    @contextmanager
    def open_stage(_rig, _setup):
        yield None
        raise HarnessError("it had exited")

    monkeypatch.setattr(compare, "open_stage", open_stage)
    monkeypatch.setattr(compare, "_run_trial", lambda *_: None)
    kept = {}
    stages = compare.plan(compare.choose_rows(["send-1k", "send-128"]), ["ramjet"])
    compare.measure(Rig(Path(), 0, 1, FULL, {}), stages, kept.__setitem__)
    assert [result.failure for result in kept.values()] == ["", "it had exited"]


def test_a_memory_cap_goes_where_each_version_of_cgroups_allows():
    root = Path("/sys/fs/cgroup")
    assert cgroup.locate("4:cpu,memory:/a/b\n0::/c\n")[1] == root / "memory/a/b"
    assert cgroup.locate("0::/a/b\n") == (root / "a/b", root / "a", "memory.max")
    assert cgroup.locate("0::/\n")[1] == root


def measure_with(monkeypatch, work, figures_for):
    def run_perf(_stage, arguments, _wrapper=()):
        return {"messages": 1, **figures_for(" ".join(arguments))}

    monkeypatch.setattr(load, "run_perf", run_perf)
    result = Result()
    work.measure(Stage(Rig(Path(), 0, 1, FULL, {}), UNSYNCED, None, primed=True), result)
    return result


def test_a_broker_is_warmed_until_flat_and_then_measured_at_its_best_window(monkeypatch):
    warming = iter([10, 20, 30, 40, 50, 50, 51, 50])

    def figures_for(arguments):
        return {"rate": next(warming, 70 if "connections=1 --window=64" in arguments else 50)}

    result = measure_with(monkeypatch, SEND_1K, figures_for)
    assert (len(result.warm_up), result.shape, result.notes) == (8, "1 × 64", [])
    assert [run["rate"] for run in result.runs] == [70] * FULL.runs


def test_a_latency_that_never_settles_is_noted(monkeypatch):
    latencies = (1000 * 0.9**step for step in range(100))
    result = measure_with(monkeypatch, LONE, lambda _: {"p50_us": next(latencies)})
    assert result.notes == ["was still speeding up after its warm-up"]


def test_saved_results_come_back_unless_they_are_worthless(tmp_path):
    path, result = tmp_path / "saved.json", Result([{"rate": 5.0}], "1 × 1", notes=["a"])
    saved = {"smoke": False, "results": {"key": asdict(result)}}
    path.write_text(json.dumps(saved, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert read_results(path) == {"key": result}
    save_results(path, {"key": result}, smoke=False)
    assert read_results(path) == {"key": result}
    for text in ("", "[]", "{}", json.dumps({**saved, "smoke": True})):
        path.write_text(text)
        with pytest.raises(HarnessError, match=r"saved\.json"):
            read_results(path)


def test_the_broker_keeps_away_from_the_disks_interrupts():
    table = "     CPU0 CPU2\n 35:   9   0  PCI net\n 36:   1 500  PCI disk\nERR:   0\n"
    interrupts = machine.count_interrupts(table, {"36"})
    assert interrupts == {0: 1, 2: 500}
    assert machine.choose_cpus({0, 2}, interrupts, None, None) == (0, 2)
    assert machine.choose_cpus({0, 2}, Counter({0: 5}), None, None) == (2, 0)
    assert machine.choose_cpus({0, 2}, interrupts, None, 0) == (2, 0)
    for allowed, broker, client in (({0}, None, None), ({0, 2}, 2, 2), ({0, 2}, 1, None)):
        with pytest.raises(ValueError, match="CPU"):
            machine.choose_cpus(allowed, interrupts, broker, client)
