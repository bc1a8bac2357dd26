import emulator
from emulator.addons.built_in import BUILT_IN
from emulator.report.runs import sections_of


def test_jobs_that_wait_for_their_controller_are_drawn_although_no_pod_is_pending():
    nodes, work = [{"name": "n", "capacity": {"cpu": 1}}], {"name": "w", "jobs": 100, "arrivals": 0}
    result = emulator.run({"duration": "2s", "nodes": nodes, "workloads": [work]})
    (section,) = (
        each for each in sections_of({"run": result}, BUILT_IN.meters, BUILT_IN.sections) if each.title == "Over time"
    )
    last = {chart["layout"]["title"]["text"]: chart["data"][0]["y"][-1] for chart in section.charts}
    assert last["Waiting jobs"] == result.workloads.w.neverStarted > 10 * last["Queue length"]
