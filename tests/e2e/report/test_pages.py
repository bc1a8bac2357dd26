import shutil

import pytest
from playwright.sync_api import expect

import emulator
from emulator.addons.built_in import BUILT_IN
from emulator.cli.commands.report import report
from emulator.report.findings.ranking import findings
from emulator.report.page import render_page
from emulator.report.runs import sections_of
from emulator.report.sweep.curves import Chart
from emulator.report.sweep.sections import sweep_sections
from emulator.spec.result import Result
from tests.support.builders import pod
from tests.support.charts import click_at
from tests.support.commands import schedlab

HOSTILE = "<script>window.hacked=1</script><b>x</b><img src=x onerror=window.hacked=1>"


def plots(page):
    return page.evaluate("[...document.querySelectorAll('.js-plotly-plot')].map(({data, layout}) => ({data, layout}))")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    fault = "timeline=[{at: 8s, kill: node/node-0, for: 2s}]"
    done = schedlab(
        "compare", "crowded", "--set", "duration=12s", "--set", fault, "--set", "expect=[]", "--out", folder
    )
    assert done.returncode == 0, done.stderr
    return folder


def test_a_comparison_is_drawn_offline_with_units_fault_marks_and_a_colour_for_each_model(visit, saved):
    page = visit((saved / "report.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [
        *("Findings", "Pods", "Figures", "Time to start", "Over time", "Nodes", "Who lost to whom", "One conflict")
    ]
    drawn = plots(page)
    assert len(drawn) == page.locator("figure").count() == 1 + 4 + 5 + 2 + 2
    curves = {(trace["name"], trace["line"]["color"]) for plot in drawn[:5] for trace in plot["data"]}
    assert len(curves) == len({colour for _, colour in curves}) == 5
    queue = drawn[1]["layout"]
    assert (queue["xaxis"]["title"]["text"], queue["yaxis"]["title"]["text"]) == ("time (s)", "pending pods")
    assert [(mark["label"]["text"], round(mark["x0"]), round(mark["x1"])) for mark in queue["shapes"]] == [
        ("kill node/node-0", 8, 10)
    ]
    lost = Result.load(saved / "unchecked-binding").conflicts.atKubelet
    assert sum(map(sum, drawn[11]["data"][0]["z"])) == lost > 0
    assert [word for lane in drawn[-1]["data"] for word in lane["text"]] == [
        *("view", "binding", "view", "binding", "OutOfcpu")
    ]


def test_saved_runs_are_set_side_by_side(visit, saved, tmp_path):
    done = schedlab("report", saved / "two-level", saved / "monolithic", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "report.html\n")
    figures = visit((tmp_path / "report.html").as_uri()).locator("table", has_text="emulated time")
    assert figures.locator("th").all_inner_texts() == ["", "two-level", "monolithic"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "holds no result.json"),
        ("{\n oops", "result.json:2: not valid JSON"),
        ('{"format": 99}', "has format 99, and this release reads 1"),
        ('{"format": 1}', "lacks `clock`"),
    ],
)
def test_a_folder_that_is_not_a_saved_run_is_exit_2(tmp_path, contents, message):
    if contents:
        (tmp_path / "result.json").write_text(contents)
    done = schedlab("report", tmp_path, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_a_name_stays_text_in_the_page(visit, tmp_path):
    result = emulator.run("race")
    (tmp_path / "r.html").write_text(
        render_page(HOSTILE, sections_of({HOSTILE: result, "other": result}, BUILT_IN.meters, BUILT_IN.sections))
    )
    page = visit((tmp_path / "r.html").as_uri())
    assert page.evaluate("window.hacked") is None
    assert page.locator("h1").inner_text() == page.locator(".legendtext").first.text_content() == HOSTILE


def test_a_name_stays_text_in_a_csv(cluster):
    cluster.add(pod("p"))
    cluster.call("patch", "pods", "default", "p", {"status": {"phase": "Failed", "reason": "=1+1"}}, "status")
    assert [row["reason"] for row in cluster.result().table("pods")] == ["'=1+1"]


def test_a_model_that_starts_few_jobs_is_not_called_quick():
    # A slice holds 20 of the 50 jobs, which start as quickly as any. The whole cluster holds 40.
    said = [
        each.text for each in findings(emulator.compare("stranded", overrides=["workloads.many.jobs=50", "expect=[]"]))
    ]
    assert any("partitioned the fewest (40.0%)" in sentence for sentence in said)
    (ranking,) = (sentence for sentence in said if "The median time to start of many" in sentence)
    assert ranking.rpartition(", ")[2].startswith("partitioned ≥ ")


def test_a_sweep_has_curves_of_means_with_bands(visit, tmp_path):
    base = emulator.run("race")
    runs = [
        {"set": {"think": think}, "seed": seed, "result": base | {"throughput": value}}
        for think, values in (("500ms", (1, 2, 3)), ("2s", (10, 10, 10)))
        for seed, value in enumerate(values)
    ]
    wanted = [Chart("Rate", "think", "throughput", "pods/s", objective=5)]
    (tmp_path / "s.html").write_text(render_page("sweep", sweep_sections(runs, wanted, BUILT_IN.meters)))
    page = visit((tmp_path / "s.html").as_uri())
    band, curve, objective = plots(page)[0]["data"]
    assert (curve["x"], curve["y"], objective["y"]) == ([0.5, 2], [2, 10], [5, 5])
    assert curve["hovertext"][1] == "pods/s: 10<br>think: 2s"
    assert band["y"] == pytest.approx(
        [2 + 4.303 / 3**0.5, 10, 10, 0], abs=0.001
    )  # Student's t for 2 degrees of freedom
    assert "It passes 5 at about 1.1 s (between 500ms and 2s)." in page.inner_text("main")


def test_a_sweeps_charts_and_findings_lead_to_its_runs_and_their_pods_and_its_values_stay_text(visit, tmp_path):
    think, wait = "schedulers.s.thinkTime.task", "workloads.w.toStart.mean"
    chart = {"title": HOSTILE, "y": wait, "yLabel": HOSTILE}
    scenario = {
        "nodes": [{"name": "n", "capacity": {"cpu": 9}}],
        "schedulers": [{"name": "s", "thinkTime": {"task": "1s"}}],
        "workloads": [{"name": name, "tasks": 2, "duration": "1s", "requests": {"cpu": 1}} for name in "wx"],
        "sweep": {
            "vary": {"case": {HOSTILE: {}, "late": {"latency.start": "20s"}}, think: ["1s", "3s"]},
            "charts": [
                chart | {"x": think},
                chart | {"x": "case"},
                chart | {"x": "case", "y": "pods.rejected"},
                chart | {"x": think, "surface": "case"},
            ],
        },
    }
    emulator.sweep(scenario, seeds=2, workers=1, out=tmp_path)
    shutil.rmtree(tmp_path / "late_1s/seed-2")
    report([tmp_path], tmp_path / "again.html")
    page = visit((tmp_path / "again.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    title, drawn = page.locator("#panel h2"), page.locator(".js-plotly-plot")
    assert page.locator(".gtitle").all_text_contents() == [HOSTILE] * 4
    places = [
        (0, 3, 26, "late", "3s"),
        (1, 0.8, 10, "late", "1s"),
        (2, 1.2, 0, "late", "3s"),
        (3, "3s", 0, f"case {HOSTILE}", "3s"),
    ]
    for index, x, y, case, value in places:
        click_at(drawn.nth(index), x, y)
        expect(title).to_have_text(f"{case}, s.thinkTime.task {value}")
        assert (page.evaluate("window.hacked"), page.locator("body img, :is(main, h2, nav) b").count()) == (None, 0)
        page.keyboard.press("Escape")

    page.get_by_role("link", name="pods of late, 3s").first.click()
    page.get_by_role("link", name="seed 2", exact=True).click()
    expect(page.locator("#panel code").first).to_have_text("schedlab why late_3s/seed-2")
    saved = Result.load(tmp_path / "late_3s/seed-2")
    assert page.locator("#panel .seeds b").last.inner_text() == f"{saved.workloads.w.toStart.mean:.3g} s"
    own = sorted((row for row in saved.table("pods") if row["workload"] == "w"), key=lambda row: -float(row["started"]))
    pods = page.locator("#panel .pods li > p > a:first-child")
    assert pods.all_text_contents() == [row["name"] for row in own]
    pods.first.click()
    expect(page.locator("#panel .summary")).to_have_text(emulator.why(saved, own[0]["name"])["summary"])
    assert page.locator("#panel .runs a").all_text_contents() == ["‹ late, s.thinkTime.task 3s", "seed 1", "seed 2"]  # noqa: RUF001

    page.evaluate("location.hash = 'point=late_1s&seed=2'")
    expect(page.locator("#panel .sampled")).to_contain_text("does not hold the pods of this run")
    assert "holds pods of 7 of the 8 runs" in page.inner_text("main")
