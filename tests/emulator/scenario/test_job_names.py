import pytest

import emulator

NODES = [{"name": "node", "capacity": {"cpu": 64, "memory": "64Gi"}}]


def trace(folder, *names):
    rows = "".join(f"{name},1000,100,0,0,10\n" for name in names)
    (path := folder / "pods.csv").write_text("name,cpu_milli,memory_mib,num_gpu,creation_time,deletion_time\n" + rows)
    return str(path)


@pytest.mark.parametrize("first", [{}, {"as": "Pod"}, {"prefill": True}])
def test_two_workloads_may_read_one_trace(tmp_path, first):
    path = trace(tmp_path, "p0", "p1", "p2")
    result = emulator.run(
        {"nodes": NODES, "workloads": [{"name": "a", "trace": path, **first}, {"name": "b", "trace": path}]}
    )
    assert (result.workloads.b.jobs, result.workloads.b.neverStarted) == (3, 0)
    assert result.pods.succeeded == (3 if first.get("prefill") else 6)
    assert {row["job"] for row in result.table("pods")} == {"p0", "p1", "p2", "b-p0", "b-p1", "b-p2"}


@pytest.mark.parametrize(("jobs", "names"), [(2, {"x", "g-2"}), (3, {"t-x", "t-g-2"})])
def test_a_trace_gives_way_only_to_a_job_that_will_exist(tmp_path, jobs, names):
    workloads = [{"name": "t", "trace": trace(tmp_path, "x", "g-2")}, {"name": "g", "jobs": jobs, "duration": "1s"}]
    result = emulator.run({"nodes": NODES, "workloads": workloads})
    assert {row["job"] for row in result.table("pods") if row["workload"] == "t"} == names
    assert result.pods.succeeded == 2 + jobs


def test_names_that_cannot_be_told_apart_are_refused(tmp_path):
    path = trace(tmp_path, "p" * 63)
    with pytest.raises(emulator.InputError, match=r"workloads\.b\.trace: the workload a has a job named 'p+' too"):
        emulator.run({"nodes": NODES, "workloads": [{"name": "a", "trace": path}, {"name": "b", "trace": path}]})


def test_a_job_whose_pod_has_the_name_of_another_is_counted_as_refused():
    workloads = [{"name": "a", "as": "Pod", "tasks": 2}, {"name": "a-0", "as": "Pod"}]  # both make a-0-0
    result = emulator.run({"duration": "1s", "nodes": NODES, "workloads": workloads})
    assert (result.workloads["a-0"]["jobs"], result.workloads["a-0"]["neverStarted"]) == (1, 1)
    assert "refused 1 of the jobs of a-0" in result.notes[0]
