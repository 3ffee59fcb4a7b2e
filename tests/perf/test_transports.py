"""How perf/transports judges and prints its rows, with no broker."""

import pytest

from bench import transports
from bench.paths import PATHS
from bench.results import Result
from bench.transport_rows import ROWS, key_of, render, verdict_of

ROW = {row.name: row for row in ROWS}
TITLES = {name: name for name in PATHS}


def results_for(row, *figures):
    return {
        key_of(path, row.sends): Result(runs=[{row.metric: figure}])
        for path, figure in zip(row.paths, figures, strict=False)
    }


@pytest.mark.parametrize(
    ("name", "figures", "verdict"),
    [
        ("connections", (100, 300, 1), "met"),
        ("connections", (100, 299, 999), "missed"),
        ("cpu-connections", (4, 1), "met"),
        ("cpu-connections", (4, 1.01), "missed"),
        ("lone-100", (100, 101), "missed"),
        ("loss", (100, 50), "met"),
        ("loss", (100, 49), "missed"),
        ("cpu-pipelined", (1, 2), ""),
        ("pipelined", (100,), ""),
        ("pipelined", (100, 200, 0), "failed"),
    ],
)
def test_the_first_dpdk_path_is_judged_against_io_uring(name, figures, verdict):
    assert verdict_of(ROW[name], results_for(ROW[name], *figures)) == verdict


def test_a_smoke_test_misses_no_target_but_fails_on_a_refusal():
    row = ROW["connections"]
    results = results_for(row, 100, 100)
    assert verdict_of(row, results, smoke=True) == ""
    results["memif/connections"].runs[0]["errors"] = 2
    assert verdict_of(row, results, smoke=True) == "failed"
    assert "`memif/connections` had 2 errors" in render([row], TITLES, results, smoke=True)


def test_af_xdp_stands_beside_the_judged_path():
    row = ROW["connections"]
    line = render([row], TITLES, results_for(row, 100, 500, 200)).splitlines()[2]
    cells = [cell.strip() for cell in line.split("|")[2:-1]]
    assert cells == ["100/s", "500/s", "5.00", "≥ 3", "met", "200/s", "2.00"]


def test_an_unknown_row_is_named(capsys):
    with pytest.raises(SystemExit):
        transports.main(["quick"])
    assert "no row 'quick'" in capsys.readouterr().err
