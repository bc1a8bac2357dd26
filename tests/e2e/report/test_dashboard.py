"""One page stays open on one live cluster through all these tests. The page's clock is moved on to spare the waits."""

import re
import time

import psutil
import pytest
import yaml
from playwright.sync_api import expect

from apiserver.model.wire import framing
from tests.support.builders import pod
from tests.support.commands import eventually, is_alive, serving
from tests.support.needs import program

HOSTILE = """'"><script>window.hacked=1</script><b>x</b><img src=x onerror=window.hacked=1>"""
PODS, FAULTS = "/api/v1/namespaces/default/pods", "/apis/schedlab/v1/faults"
SCENARIO = {
    "nodes": [{"name": "node", "count": 3, "capacity": {"cpu": 2, "memory": "8Gi"}}],
    "workloads": [{"name": "web", "as": "Deployment", "tasks": 3, "requests": {"cpu": 1}}],
}
QUEUE = 'figure[data-key="Queue length"] .js-plotly-plot'


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    program("etcd")
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "s.yaml").write_text(yaml.safe_dump({"apiVersion": "schedlab/v1", "kind": "Scenario", **SCENARIO}))
    with serving(folder / "state", "up", folder / "s.yaml", "--store", "etcd") as served:
        yield served


@pytest.fixture(scope="module")
def page(browser, up):
    """The tests fail if the page throws an error, or asks for anything not under its own address."""
    page, faults, url = browser.new_page(viewport={"width": 390, "height": 800}), [], f"{up.url}/dashboard"
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith((url, "data:", "blob:")) or faults.append(request.url))
    page.clock.install()
    page.goto(url)
    yield page
    page.close()
    assert faults == []


def shown_time(page):
    return float(page.get_attribute("main", "data-now") or 0)


def refresh(page):
    before = shown_time(page)
    eventually(lambda: page.clock.fast_forward(2000) or shown_time(page) > before)


def refresh_until(page, *texts):
    eventually(lambda: all(text in page.text_content("main") for text in texts) or refresh(page))


def row(page, key):
    return page.locator(f'.panel tr[data-key="{key}"]')


def create(up, path, obj):
    code, body = up.request("POST", path, obj)
    assert code == 201, body


def strike(up, name, **spec):
    create(up, FAULTS, {"apiVersion": "schedlab/v1", "kind": "Fault", "metadata": {"name": name}, "spec": spec})


def api_server(up):
    children = psutil.Process(up.process.pid).children()
    return next(each for each in children if is_alive(each) and "emulator.runtime.server.process" in each.cmdline())


def is_live_at_once(page):
    """The page's clock runs at its own pace here. A page that backed off for minutes would fail."""
    expect(page.locator("#link")).to_have_text(re.compile(r"live · data \d s old"), timeout=30_000)


def test_the_address_is_printed_and_the_guards_apply(up):
    assert eventually(lambda: f"{up.url}/dashboard" in up.output())
    for path in ("/dashboard", "/dashboard/sections"):
        assert up.open("GET", path, headers={"Host": "elsewhere.example"}).status == 403


def test_a_killed_node_shows_at_once_with_its_fault_and_the_workload_that_it_leaves_short(page, up):
    refresh_until(page, "3 pods are running.", "No workload is below", "No node is down.", "No fault is in force.")
    strike(up, "outage", kill="node/node-1")
    refresh_until(page, "1 of 3 nodes is down.", "1 fault in force.")
    briefs = ["1 fault", "1/3 nodes down", "1 workload short", "0 pending", "2 running"]
    assert page.locator("#bar a").all_inner_texts() == briefs
    assert re.match(r"kill node/node-1.*when it is stoppedfault/outage", page.text_content("#faults tbody"))
    assert "the machine is off. Kubernetes has not noticed yet" in row(page, "node-1").inner_text()
    cells = row(page, "deployment/web-0").locator("td").all_inner_texts()
    assert cells[1:] == ["2 of 3", "1 on a node that is down."]
    assert "Its node node-1 is down." in page.inner_text("#running")
    last_column = "plot => plot.data.map(trace => trace.z.map(row => row.at(-1)))"
    heat = page.locator('[data-key="Nodes over time"] .js-plotly-plot')
    assert heat.evaluate(last_column) == [[50, None, 50], [None, 1, None]]
    assert heat.evaluate("plot => plot.layout.shapes[0].x1") == shown_time(page)
    up.request("DELETE", f"{FAULTS}/outage")
    refresh_until(page, "No node is down.", "No fault is in force.", "No workload is below")


def test_pending_pods_say_why_and_markup_stays_text(page, up):
    create(up, PODS, pod("huge", cpu=99))
    create(up, PODS, pod("typo", scheduler="default-schedular"))
    create(up, PODS, pod("astray", on="ghost"))
    create(up, PODS, pod("odd", scheduler="nobody"))
    condition = {"type": "PodScheduled", "status": "False", "message": HOSTILE}
    up.request("PATCH", f"{PODS}/odd/status", {"status": {"conditions": [condition]}})
    # The API refuses markup in a pod's name, but not in its scheduler's name.
    assert up.request("POST", PODS, pod("<b>x"))[0] == 422
    create(up, PODS, pod("odder", scheduler=HOSTILE))
    refresh_until(page, "0/3 nodes are available: 3 Insufficient cpu.", f"The scheduler {HOSTILE} does not exist")
    reasons = {name: row(page, f"default/{name}").locator("td").last.inner_text() for name in ("typo", "astray", "odd")}
    assert reasons == {
        "typo": "The scheduler default-schedular does not exist in this cluster. Did you mean default-scheduler?",
        "astray": "Its node ghost does not exist.",
        "odd": HOSTILE,
    }
    assert (page.evaluate("window.hacked"), page.locator("main b, main img, main script").count()) == (None, 0)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_refresh_keeps_the_place_the_selection_and_the_open_details(page, up):
    create(up, PODS, pod("chosen", cpu=99))
    refresh_until(page, "default/chosen")
    page.click('#running [data-key="Ready"] summary')
    page.click('[data-key="Healthy"] summary', click_count=2)  # opened and closed again
    row(page, "default/chosen").select_text()
    selected = page.evaluate("String(getSelection())")
    heading = page.locator('[data-key="Figures"] h2')
    below_bar = page.locator("#bar").bounding_box()["height"] + 4  # so that the heading is the first thing in view
    heading.evaluate("(heading, top) => scrollBy(0, heading.getBoundingClientRect().top - top)", below_bar)
    place, scroll = heading.bounding_box()["y"], page.evaluate("scrollY")
    up.request("DELETE", f"{PODS}/chosen")
    for number in range(3):
        create(up, PODS, pod(f"more-{number}", scheduler="nobody"))
    refresh_until(page, "default/more-2")
    assert page.evaluate("scrollY") > scroll + 100
    assert heading.bounding_box()["y"] == pytest.approx(place, abs=2)
    assert "default/chosen" in selected == page.evaluate("String(getSelection())")
    assert page.inner_text("#notice") == "The selected text is kept as it was."
    folded = ('#running [data-key="Ready"]', '[data-key="Healthy"]')
    assert [page.locator(each).evaluate("details => details.open") for each in folded] == [True, False]
    page.evaluate("getSelection().removeAllRanges()")
    refresh(page)
    assert row(page, "default/chosen").count() == 0


def test_hovers_have_names_and_units(page):
    def hover(key):
        area = page.locator(f'figure[data-key="{key}"]').first
        area.evaluate("figure => figure.scrollIntoView({block: 'center'})")
        area.locator(".js-plotly-plot").evaluate("plot => Plotly.Fx.hover(plot, [{curveNumber: 0, pointNumber: 0}])")
        return " | ".join(area.locator(".hovertext .line").all_text_contents())

    for key, reading in (
        ("Running pods", r"pods: \d+"),
        ("Queue length", r"pending pods: \d+"),
        ("Utilization: cpu", r"requested: [\d.]+%"),
    ):
        assert re.fullmatch(rf"unchecked-binding \| {reading} \| time: [\d.]+ s", hover(key))


def test_many_faults_get_numbers_and_a_key_with_their_whole_names(page, up):
    for number in range(7):
        strike(up, f"blip-{number}", pause="scheduler/default-scheduler", **{"for": "10ms"})
    figure = page.locator('figure[data-key="Queue length"]')
    eventually(lambda: refresh(page) or figure.locator("figcaption li").count() == 8)  # with the earlier outage
    marks = figure.evaluate("figure => JSON.parse(figure.dataset.chart).layout.shapes.map(mark => mark.name)")
    assert figure.locator("figcaption li").all_text_contents() == marks
    labels = figure.locator(".shape-label-text").all_text_contents()
    assert labels[0].startswith("1") and labels[-1].endswith(str(len(marks)))


def test_a_chart_narrows_with_its_figure(page):
    page.locator('figure[data-key="Conflicts"]').evaluate("figure => figure.style.width = '250px'")
    drawn = page.locator('figure[data-key="Conflicts"] .main-svg').first
    eventually(lambda: (drawn.get_attribute("width"), drawn.get_attribute("height")) == ("250", "350"), seconds=30)


def test_a_paused_server_shows_as_the_age_of_the_data_and_the_page_recovers_at_once(page, up):
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    server = api_server(up)
    server.suspend()  # as `chaos pause apiserver` does
    try:
        for seconds in (3, 4, 60):
            page.clock.fast_forward(seconds * 1000)
        expect(page.locator("#link")).to_have_text(re.compile(r"no answer · data 1 min \d+ s old"), timeout=30_000)
        expect(page.locator("#link")).to_be_in_viewport(ratio=1)
        assert page.title() == "no answer · schedlab"
    finally:
        server.resume()
    is_live_at_once(page)
    before = shown_time(page)
    page.clock.fast_forward(2000)
    eventually(lambda: shown_time(page) > before, seconds=30)


def test_the_page_keeps_its_data_while_the_server_is_dead_and_follows_the_new_one(page, up):
    server = api_server(up)
    page.evaluate("""() => {
        window.briefs = new Set();
        const running = document.querySelector("#bar a:last-child");
        new MutationObserver(() => briefs.add(running.text)).observe(running, {subtree: true, characterData: true});
    }""")
    strike(up, "crash", kill="apiserver", **{"for": "100ms"})
    eventually(lambda: not is_alive(server))
    page.clock.fast_forward(10_000)
    expect(page.locator("#bar")).to_have_class("stale", timeout=30_000)
    eventually(lambda: up.open("GET", "/readyz").status == 200)
    is_live_at_once(page)
    refresh_until(page, "No fault is in force.", "kill apiserver")
    assert page.evaluate("[...briefs]") == []  # the cluster never looked empty


def test_a_zoom_shows_the_same_span_after_the_axis_turns_to_minutes_and_other_charts_follow_the_data(page, up):
    def x_axis(plot):
        return page.locator(plot).evaluate("({layout: {xaxis}}) => [xaxis.title.text, ...xaxis.range]")

    area = page.locator(f"{QUEUE} .nsewdrag")
    area.evaluate("area => area.scrollIntoView({block: 'center'})")
    box = area.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 50, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + 150, middle, steps=2)
    page.mouse.up()
    eventually(lambda: x_axis(QUEUE)[1] > 0)
    unit, start, end = x_axis(QUEUE)
    assert unit == "time (s)"
    # The server is told that the run began ten minutes ago.
    assert up.open("POST", f"{framing.PLAN}?epoch={time.time() - 600}", {"model": "unchecked-binding"}).status == 200
    eventually(lambda: refresh(page) or x_axis(QUEUE)[0] == "time (min)")
    assert x_axis(QUEUE)[1:] == pytest.approx([start / 60, end / 60])
    whole = pytest.approx([0, shown_time(page) / 60], rel=0.1)
    assert x_axis('figure[data-key="Running pods"] .js-plotly-plot')[1:] == whole
    area.dblclick()
    eventually(lambda: x_axis(QUEUE)[1] == 0 and x_axis(QUEUE)[2] >= 10)
