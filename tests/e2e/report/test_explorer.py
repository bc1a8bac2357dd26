"""One report of several runs, explored in a browser."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import emulator
from emulator.addons.built_in import BUILT_IN
from emulator.measure.finding import Finding, PodSelection
from emulator.report.page import Section, render_page
from emulator.report.runs import sections_of
from emulator.spec.result import Result
from emulator.stories.story import Subject
from emulator.stories.teller import tell
from tests.support.charts import click_at
from tests.support.many_pods import table, with_pods

MARKUP = "</script><img src=x onerror=window.hacked=1><b>#&%"
FAULTS = "timeline=[{at: 3s, kill: node/node-0, for: 1s}, {at: 3.25s, pause: scheduler/default-scheduler, for: 50ms}]"


def without(result, *tables):
    """Each chart takes the browser a tenth of a second, so each kind is drawn only once or twice."""
    return Result(result, {name: file for name, file in result.files.items() if name.partition(".")[0] not in tables})


@pytest.fixture(scope="module")
def results():
    crowded = emulator.run("crowded", overrides=["duration=5s", FAULTS, "expect=[]"])
    quota = emulator.run("kueue-quota", overrides=["duration=5s", "timeline=[]", "expect=[]"])
    scaled = emulator.run("hpa", overrides=["duration=40s", "expect=[]"])
    large = with_pods(quota, 2600, {999: {"name": MARKUP}})
    notice = {"time": 1, "kind": "Pod", "name": f"default/{MARKUP}", "reason": "Odd", "message": MARKUP}
    large.files["notices.csv"] = table("notices", [notice])
    earlier = Result.load(Path(__file__).parents[1] / "release-0.1" / "result")
    charts = ("series", "starts", "heat", "clash", "gpus")
    return {
        "crowded": crowded,
        "quota": without(quota, "starts", "heat"),
        "earlier": without(earlier, *charts, "conflicts"),
        "scaled": without(scaled, *charts),
        MARKUP: large,
    }


@pytest.fixture(scope="module")
def report(results, visit_once, tmp_path_factory):
    findings = [
        Finding("Rejected", PodSelection(conflicted=True, nodes=(worst_node(results),)), run="crowded"),
        Finding("Held", PodSelection(causes=("quota",), never_started=True), run="quota"),
    ]
    sections = [Section("Chosen", findings=findings), *sections_of(results, BUILT_IN.meters, BUILT_IN.sections)]
    (path := tmp_path_factory.mktemp("explored") / "report.html").write_text(render_page("runs", sections))
    page = visit_once(path.as_uri())
    page.wait_for_selector("body[data-ready]")
    expect.set_options(timeout=60_000)
    return page


@pytest.fixture
def page(report):
    yield report
    report.keyboard.press("Escape")


def worst_node(results):
    return next(results["crowded"].table("conflicts"))["node"]


def show(page, address, title):
    page.evaluate("address => location.hash = address", address)
    has_title(page, title)


def has_title(page, title):
    expect(page.locator("#panel h2")).to_contain_text(title)


def listed(page):
    return sorted(page.locator("#panel .rows li > p > a:first-child").all_text_contents())


def pods(results, wanted, run="crowded"):
    return sorted(row["name"] for row in results[run].table("pods") if wanted(row))


def chart(page, section, index=0):
    return page.locator(f"section:has(> h2:text-is('{section}')) .js-plotly-plot").nth(index)


def titled(page, title):
    return page.locator(".js-plotly-plot", has=page.locator(f".gtitle:text-is('{title}')"))


def shown_moment(page):
    return float(re.search(r"at=([\d.]+)", page.url)[1])


def test_the_keyboard_finds_a_pod_and_its_story_links_onwards_and_back(page, results):
    lost = next(results["crowded"].table("conflicts"))
    name, subject = lost["pod"].partition("/")[2], Subject("pod", lost["pod"])
    page.keyboard.press("/")
    page.keyboard.insert_text(name[:-1].upper())
    page.keyboard.press(name[-1])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    has_title(page, f"pod {name}")
    assert page.url.endswith(f"#pod={lost['pod']}&run=crowded")
    story = tell(results["crowded"], [subject])[subject]
    assert page.text_content("#panel .summary") == story.summary
    told = page.locator("#panel .steps p").all_text_contents()
    assert all(said.startswith(step.text) for said, step in zip(told, story.steps, strict=True))
    rival = page.locator("#panel .is-conflict").get_by_role("link", name=lost["rival"])
    rival.press("Enter")
    has_title(page, lost["rival"].partition("/")[2])
    page.go_back()
    expect(rival).to_be_focused()
    page.go_back()
    has_title(page, "Names with")
    page.go_back()  # all the letters of the search were one step
    expect(page.locator("#panel")).to_be_hidden()


def find(page, words, title):
    page.fill("#search input", words)
    page.keyboard.press("Enter")
    expect(page.locator("#panel h2")).to_have_text(title)


def test_a_job_that_is_searched_for_lists_its_pods_and_a_node_shows_its_pods_over_time(page, results):
    find(page, "job/batch-0", "job batch-0")
    assert listed(page) == pods(results, lambda pod: pod["job"] == "batch-0") != []
    find(page, "node-0", "node node-0")
    assert listed(page) == pods(results, lambda pod: pod["node"] == "node-0")
    assert page.locator(".lane a").count() == len(listed(page)) > 0
    lanes, down = (page.locator(each).bounding_box() for each in (".lanes", ".lanes .down"))
    assert [(down["x"] - lanes["x"]) / lanes["width"], down["width"] / lanes["width"]] == pytest.approx(
        [0.6, 0.2], 0.05
    )


def test_a_point_on_the_queue_has_a_name_and_units_and_leads_to_as_many_pods(page, results):
    peak = max(results["crowded"].table("series"), key=lambda row: (int(row["pending"]), float(row["time"])))
    name, pending, time = click_at(chart(page, "Over time"), float(peak["time"]), int(peak["pending"]))
    assert (name, pending) == ("crowded", f"pods pending or held by quota: {peak['pending']}")
    assert re.fullmatch(r"time: [\d.]+ s", time)
    has_title(page, f"{peak['pending']} pods in the queue at {time[6:]}")
    page.locator("#moment").press("Home")
    has_title(page, "in the queue at 0 s")


def test_a_point_on_the_utilization_leads_to_the_pods_that_ran(page, results):
    row = min(results["crowded"].table("series"), key=lambda row: abs(float(row["time"]) - 2))
    said = click_at(titled(page, "Utilization: cpu"), float(row["time"]), float(row["utilization.cpu"]))
    assert re.fullmatch(r"crowded requested: [\d.]+% time: [\d.]+ s", " ".join(said))
    has_title(page, "pods running at")
    at = shown_moment(page)
    assert listed(page) == pods(results, lambda pod: float(pod["started"] or 9) <= at < float(pod["finished"] or 9))
    assert (at, len(listed(page)) > 30) == (pytest.approx(2, abs=0.1), True)


def test_a_point_on_the_conflicts_leads_to_those_so_far_and_one_conflict_to_its_loser(page, results):
    row = list(results["crowded"].table("series"))[-1]
    click_at(titled(page, "Conflicts"), float(row["time"]), int(row["atKubelet"]))
    has_title(page, "the latest first")
    assert listed(page) == sorted(each["pod"][8:] for each in results["crowded"].table("conflicts")) != []
    page.keyboard.press("Escape")
    with results["crowded"].open("clash.json") as file:
        loser = json.load(file)["loser"]
    plot = chart(page, "One conflict")
    assert "binding" in click_at(plot, plot.evaluate("plot => plot.data[1].x.at(-1)"), loser["scheduler"])
    has_title(page, f"pod {loser['pod'].removeprefix('default/')}")


def test_waiting_jobs_lead_to_a_job_without_pods_and_gpus_to_the_pods_that_hold_them(page, results):
    assert click_at(titled(page, "Waiting jobs"), 4.5, 1)[:2] == ["quota", "jobs that have yet to start: 1"]
    has_title(page, "0 pods waiting at")
    assert listed(page) == ["train-2"]
    admitted = pods(results, lambda pod: True, "quota")
    for title, y, view, jobs in (
        ("all GPUs", 2, "2 pods waiting or running at", ["train-2"]),
        ("devices by node", "gpu-0/0", "node gpu-0", []),
    ):
        page.keyboard.press("Escape")
        click_at(titled(page, f"quota: {title}"), 3, y)
        has_title(page, view)
        assert listed(page) == admitted + jobs


def test_a_point_on_the_replicas_leads_to_the_pods_of_that_time(page, results):
    assert click_at(titled(page, "Replicas"), 20, 2)[1] == "pods: 2"
    has_title(page, "4 pods waiting or running at")
    assert listed(page) == pods(results, lambda pod: float(pod["created"]) < 20, "scaled")


def test_a_point_on_the_times_to_start_leads_to_its_job(page, results):
    jobs = [row for row in results["crowded"].table("jobs") if row["started"]]
    slowest = max(jobs, key=lambda row: float(row["started"]) - float(row["submitted"]))
    last = list(results["crowded"].table("starts"))[-1]
    click_at(chart(page, "Time to start"), float(last["seconds"]), float(last["share"]))
    has_title(page, "in jobs that took at least")
    assert set(pods(results, lambda pod: pod["job"] == slowest["name"])) <= set(listed(page))
    assert len(listed(page)) < len(jobs)


def test_the_cells_of_heat_maps_lead_to_a_node_and_to_conflicts(page, results):
    assert click_at(chart(page, "Nodes"), 2, "node-3")[1:] == ["nodes: node-3", "time: 2 s"]
    has_title(page, "node node-3")
    there = [row for row in results["crowded"].table("pods") if row["node"] == "node-3"]
    assert listed(page) == sorted(r["name"] for r in there if float(r["bound"]) <= 2 < float(r["finished"] or 9))
    page.keyboard.press("Escape")
    conflicts = list(results["crowded"].table("conflicts"))
    pair = conflicts[0]["winner"], conflicts[0]["scheduler"]
    click_at(chart(page, "Who lost to whom"), *pair)
    has_title(page, f"that {pair[1]} lost to {pair[0]}")
    assert listed(page) == sorted(row["pod"][8:] for row in conflicts if (row["winner"], row["scheduler"]) == pair)


def test_a_part_of_the_bottleneck_leads_to_its_pods(page, results):
    page.locator(".overview .bar .conflicts").first.click()
    has_title(page, "that waited for another try")
    assert listed(page) == pods(results, lambda pod: float(pod["conflicts"] or 0)) != []


def test_a_finding_leads_to_its_pods_or_to_jobs_that_have_none(page, results):
    page.locator("a.behind").first.click()
    has_title(page, "behind a finding")
    losers = {row["pod"][8:] for row in results["crowded"].table("conflicts") if row["node"] == worst_node(results)}
    assert listed(page) == sorted(losers)
    page.keyboard.press("Escape")
    expect(page.locator("a.behind").first).to_be_focused()
    page.locator("a.behind").nth(1).click()
    page.locator("#panel").get_by_role("link", name="train-2").click()
    expect(page.locator("#panel .steps")).to_contain_text("insufficient unused quota")


def test_each_run_is_searched_and_an_earlier_release_says_what_it_lacks(page):
    page.fill("#search input", "second-0-qn")
    assert page.locator("#panel .runs a").all_text_contents()[:3] == ["crowded (0)", "quota (0)", "earlier (1)"]
    page.keyboard.press("Enter")
    expect(page.locator("#panel .summary")).to_contain_text("never started, and failed (OutOfcpu)")
    assert "An earlier release saved this run" in page.text_content("#panel .sampled")
    page.locator("#panel .runs a").first.click()
    expect(page.locator("#panel .summary")).to_have_text("This run has no pod of that name.")


def test_a_large_run_says_what_it_keeps_and_markup_stays_text(page):
    overview = page.locator(".overview").last
    assert "Of its 2,600 pods, this page keeps 2,500: the slowest and a sample" in overview.inner_text()
    overview.get_by_role("link", name="2,500 of 2,600 pods").click()
    page.locator("#panel .rows a").first.click()
    has_title(page, f"pod {MARKUP}")
    assert f"Odd was reported of it: {MARKUP}" in page.text_content("#panel .steps")
    assert (page.evaluate("window.hacked"), page.locator("body img, #panel :is(h2, li) b").count()) == (None, 0)


def test_fault_labels_are_whole_and_row_labels_stay_in_view_on_a_phone(page):
    names, heat = ["kill node/node-0", "pause scheduler/default-scheduler"], chart(page, "Nodes")
    assert heat.locator(".shape-label-text").all_text_contents() == names
    area = heat.locator(".nsewdrag").bounding_box()
    for label in (each.bounding_box() for each in heat.locator(".shape-label-text").all()):
        assert area["y"] <= label["y"] < label["y"] + label["height"] <= area["y"] + area["height"]
    page.set_viewport_size({"width": 390, "height": 800})
    expect(heat.locator("+ figcaption li")).to_have_text(names)  # the labels would now overlap
    figures = page.get_by_role("group", name="Figures").first
    assert figures.evaluate("table => (table.scrollLeft = 9999, table.scrollLeft)") > 0
    assert figures.locator("td").first.bounding_box()["x"] == figures.bounding_box()["x"]
    show(page, "node=node-0", "node node-0")
    assert page.evaluate("[document.documentElement.scrollWidth, panel.scrollWidth]") == [390, 390]
