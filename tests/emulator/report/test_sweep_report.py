"""What the report of a saved sweep shows and holds, read without a browser."""

import json
import re
import shutil
from dataclasses import replace
from html import unescape

import pytest

import emulator
from apiserver.model.input.fields import InputError
from emulator.addons.built_in import BUILT_IN
from emulator.api.sweeps import SweepSession
from emulator.display.blocks import as_text
from emulator.display.sweep_tables import of_sweep
from emulator.experiments.sweep.study import plan_study
from emulator.measure.statistics.estimates import Reading, paired_difference
from emulator.measure.styles import seconds
from emulator.report import page as page_module
from emulator.report.page import render_page
from emulator.report.saved import sections_from
from emulator.report.sweep import report, saved_runs
from emulator.report.sweep.units import with_interval
from emulator.runtime.executor import in_turn
from emulator.runtime.options import LiveOptions

THINK = "schedulers.slow.thinkTime.task"


def rows_in(page):
    rows = re.findall(r"<tr>(.*?)</tr>", page.replace("<wbr>", ""))
    return [" ".join(unescape(re.sub("<.*?>", " ", row)).split()) for row in rows]


def sections(*folders):
    return sections_from(list(folders), BUILT_IN.meters, ())


def held(page):
    return re.findall(r'stream" data-run="(.*?)"', page)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The slow scheduler's pod waits longer from point to point. Only at 2s does it lose a race."""
    out = tmp_path_factory.mktemp("swept")
    emulator.sweep("race", {THINK: ["500ms", "2s", "30s"]}, seeds=2, workers=1, out=out)
    return out


@pytest.mark.parametrize(("figures", "compares"), [([], False), (["pods.rejected"], False), ([], True)])
def test_the_page_has_every_row_that_is_printed_and_keeps_it_when_drawn_again(tmp_path, figures, compares):
    study = plan_study("race", ["concurrency.model=monolithic,unchecked-binding"], 2, figures=figures)
    study = replace(study, compares=compares)
    session = SweepSession(study, tmp_path, "virtual", LiveOptions())
    session.save(runs := session.play(in_turn))
    printed = [" ".join(line.split()) for line in as_text(of_sweep(study, runs)).splitlines()]
    of_figures = [line for line in printed if re.search(r"\b\d", line) and "seeds" not in line]
    rows = rows_in((tmp_path / "report.html").read_text())
    assert [line for line in of_figures if line not in rows] == []
    assert len(of_figures) >= 3
    assert ("concurrency.model runs pods.rejected" in rows) == ("unchecked-binding +1" in rows) == bool(figures)
    assert rows_in(render_page("", sections(tmp_path))) == rows


def test_each_expect_line_is_counted_and_each_run_that_broke_one_is_named(folder):
    lines, broken = next(each for each in sections(folder) if each.title == "Expectations").tables
    assert [outcome for _, outcome in lines.rows] == ["BROKEN in 4 of 6", "BROKEN in 4 of 6", "held in 6 of 6"]
    assert broken.rows[1] == [lines.rows[1][0], "slow.thinkTime.task 500ms, seed 1", "0 == 1"]
    assert len(broken.rows) == 8


def test_equal_differences_have_no_interval_from_rounding():
    found = paired_difference({1: Reading(0.3), 2: Reading(1.3)}, {1: Reading(0.1), 2: Reading(1.1)})
    assert (found.half_width > 0, with_interval(found, seconds)) == (True, "200 ms")


@pytest.mark.parametrize("runs", [[], [{"set": {}, "seed": "../.."}]])
def test_a_damaged_sweep_is_named(folder, tmp_path, runs):
    saved = json.loads((folder / "sweep.json").read_text())
    runs = [run | {"result": saved["runs"][0]["result"]} for run in runs]
    (tmp_path / "sweep.json").write_text(json.dumps(saved | {"runs": runs}))
    with pytest.raises(InputError, match="not as schedlab saved them"):
        render_page("", sections(tmp_path))


def test_a_long_table_says_how_many_rows_it_leaves_out(folder, monkeypatch):
    monkeypatch.setattr(report, "_MOST_ROWS", 2)
    means, differences = next(each for each in sections(folder) if each.title == "Figures").tables
    assert (len(means.rows), "first 2 of 3 rows" in means.caption, "rows" in differences.caption) == (2, True, False)


@pytest.mark.parametrize(("budget", "count"), [({"runs": 3}, 3), ({"table_bytes": 1}, 1)])
def test_the_page_reads_a_bounded_part_of_the_runs_and_every_point_comes_before_a_second_seed(
    folder, monkeypatch, budget, count
):
    monkeypatch.setattr(saved_runs, "_QUICK", saved_runs._QUICK._replace(**budget))
    page = render_page("", sections(folder))
    assert len({name.partition("/")[0] for name in held(page)}) == len(held(page)) == count
    assert f"holds pods of {count} of the 6 runs" in page


def test_a_sweeps_page_stays_within_its_size(folder, monkeypatch):
    most = len(render_page("", sections(folder)).encode()) - 500
    monkeypatch.setattr(page_module, "_MOST_BYTES", most)
    monkeypatch.setattr(page_module, "_LEAST_FOR_PODS", 0)
    assert len(render_page("", sections(folder)).encode()) <= most


def test_a_run_that_was_replaced_or_damaged_is_left_out_and_an_earlier_sweep_finds_its_runs(folder, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    shutil.copytree(copy / "30s/seed-1", copy / "2s/seed-1", dirs_exist_ok=True)
    (copy / "2s/seed-2/pods.csv").write_text("name\n1,2\n")
    saved = json.loads((copy / "sweep.json").read_text())
    (copy / "sweep.json").write_text(json.dumps({key: saved[key] for key in ("format", "title", "charts", "runs")}))
    names = held(render_page("", sections(copy, folder)))
    assert sorted(name.removeprefix(f"{copy}/") for name in names if name.startswith(str(copy))) == [
        *("30s/seed-1", "30s/seed-2", "500ms/seed-1", "500ms/seed-2")
    ]
    assert len(set(names)) == 10
