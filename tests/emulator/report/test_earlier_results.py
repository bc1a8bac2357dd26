import json

import pytest

import emulator
from emulator.addons.built_in import BUILT_IN
from emulator.report.saved import sections_from


def earlier(median, never_started):
    """Return a result whose times are as the first release saved them, over the jobs that started."""
    nodes, work = [{"name": "n", "capacity": {"cpu": 1}}], {"name": "w", "jobs": 4, "arrivals": 0, "duration": 1}
    result = emulator.run({"nodes": nodes, "workloads": [work]})
    times = dict.fromkeys(("mean", "p50", "p90", "p99", "max"), median)
    result["workloads"]["w"] |= {"toStart": times, "neverStarted": never_started}
    return result


@pytest.mark.parametrize(("left_out", "said"), [(0, "a 1 s, b 5 s."), (3, "a ≥ 1 s, b 5 s. The lowest is only")])
def test_a_run_does_not_win_by_the_jobs_that_its_times_leave_out(tmp_path, left_out, said):
    earlier(1, left_out).save(tmp_path / "a")
    earlier(5, 0).save(tmp_path / "b")
    findings = str(sections_from([tmp_path], BUILT_IN.meters, BUILT_IN.sections)[0])
    assert said in findings
    assert ("earlier release" in findings) == bool(left_out)


def test_nor_does_a_point_of_a_sweep(tmp_path):
    runs = [
        {"set": {"case": name}, "seed": 1, "result": result}
        for name, result in (("a", earlier(1, 3)), ("b", earlier(5, 0)))
    ]
    (tmp_path / "sweep.json").write_text(json.dumps({"format": 1, "title": "", "charts": [], "runs": runs}))
    assert "not ranked" in sections_from([tmp_path], BUILT_IN.meters, BUILT_IN.sections)[0].findings[0].text
