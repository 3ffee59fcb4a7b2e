"""How results become the page and the chart, with no broker."""

import re
from xml.etree import ElementTree

import pytest

from bench import capacity, chart, page
from bench.results import Result
from bench.rig import CHECKOUT
from bench.rows import ROW, ROWS
from bench.table import judge, plain_share
from harness import HarnessError


def results_with(**figures):
    """Every figure is 1,000, but for those named as `ROW__ours` or `ROW__theirs`."""
    results = {}
    for row in ROWS:
        for trial in row.trials:
            run = results.setdefault(trial.key, Result([{"byte_rate": 1000}])).runs[0]
            run |= {row.metric: 1000, row.rival_metric or row.metric: 1000}
    for name, changes in figures.items():
        row, _, side = name.partition("__")
        results[getattr(ROW[row.replace("_", "-")], side).key].runs[0] |= changes
    return results


def test_the_page_has_a_place_for_every_part_and_keeps_its_prose():
    before = (CHECKOUT / "docs" / "performance.md").read_text(encoding="utf-8")
    empty, full = page.parts({}, {}), page.parts(results_with(), {})
    after = page.splice(before, full)
    assert all(f"`{row.name}`" in after for row in ROWS)
    assert page.splice(after, empty) == page.splice(before, empty)
    with pytest.raises(HarnessError, match="no markers"):
        page.splice("# Performance\n", full)


def test_the_readme_gets_both_sides_of_its_headlines():
    made = page.readme_parts(results_with(send_1k__ours={"rate": 1_500_000}))
    after = page.splice((CHECKOUT / "README.md").read_text(encoding="utf-8"), made)
    assert re.search(r"Pipelined sends of 1 KiB +\| 1,500,000/s \| +1,000/s", after)


def test_shapes_are_ranked_worst_first_and_shortfalls_are_named():
    results = results_with(send_4m__ours={"rate": 10}, pull_16__ours={"rate": 9000})
    made = page.parts(results, {})
    assert "`send-4m`" in made["shapes"][2]
    assert "`pull-16`" in made["shapes"][-1]
    missed, wins = made["shortfalls"][:2]
    assert "`send-4m`" in missed
    assert "`pull-16`" not in missed
    assert wins == "- **The peer wins:** `send-4m`."


def test_the_plain_case_is_compared_in_bytes_when_that_is_kinder():
    results = results_with(send_4m__ours={"rate": 1, "byte_rate": 1500})
    assert plain_share(ROW["send-4m"], results) == 1.5


@pytest.mark.parametrize(("ours", "verdict"), [(800, "at a limit"), (799, "missed")])
def test_a_row_is_at_a_limit_only_if_both_sides_are(ours, verdict):
    results = results_with(kafka_backlog__ours={"byte_rate": ours})
    assert judge(ROW["kafka-backlog"], results).verdict == verdict


def test_the_model_gives_the_dearer_role_more_cores():
    workload = capacity.Workload("", 1024, io_ns=500, dispatch_ns=250)
    assert capacity.best_plan(workload, 8) == (4, 2, pytest.approx(8e6))


def test_the_chart_is_in_proportion_and_leaves_out_what_was_not_measured():
    row = ROW["send-1k"]
    results = {row.ours.key: Result([{"rate": 2e6}]), row.theirs.key: Result([{"rate": 5e5}])}
    svg = ElementTree.fromstring(chart.draw(results))
    ours, theirs = (float(bar.get("width")) for bar in svg.findall("{*}rect"))
    assert ours == 4 * theirs
    assert "4.0×" in [text.text for text in svg.findall("{*}text")]
