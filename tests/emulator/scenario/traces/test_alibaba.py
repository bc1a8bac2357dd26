import gzip

import pytest

import emulator

NODES = "sn,cpu_milli,memory_mib,gpu,model\nplain,8000,16384,0,\nold,8000,16384,2,K80\nnew,8000,16384,2,A10\n"
PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time
picky,1500,1024,1,300,A10|H100,10,100,40
unscheduled,1000,512,0,0,,20,25.5,
"""


def run(folder, pods, **workload):
    (folder / "nodes.csv").write_text(NODES)
    (folder / "pods.csv").write_bytes(pods)
    return emulator.run(
        {
            "latency": {"request": 0, "watch": 0},
            "schedulers": [{"name": "s", "thinkTime": {"task": 0}}],
            "nodes": [{"trace": str(folder / "nodes.csv")}],
            "workloads": [{"name": "w", "trace": str(folder / "pods.csv"), **workload}],
        }
    )


def lives(result):
    return {row["job"]: (float(row["started"]), float(row["finished"])) for row in result.table("pods")}


def test_a_row_is_a_job_that_runs_from_its_scheduled_time_on_an_allowed_gpu(tmp_path):
    result = run(tmp_path, PODS.encode())
    assert lives(result) == {"picky": (10, 70), "unscheduled": (20, 25.5)}
    assert [row["node"] for row in result.table("pods") if row["job"] == "picky"] == ["new"]
    assert result.utilization["nvidia.com/gpu"] == pytest.approx(0.3 * 60 / 4 / result.simulatedSeconds, abs=1e-6)


def test_a_workload_may_round_the_shares_of_its_trace_up_to_whole_gpus(tmp_path):
    result = run(tmp_path, PODS.encode(), wholeGpus=True)
    assert result.utilization["nvidia.com/gpu"] == pytest.approx(60 / 4 / result.simulatedSeconds, abs=1e-6)


def test_a_workloads_keys_override_the_trace(tmp_path):
    assert lives(run(tmp_path, PODS.encode(), arrivals="2s", duration="1s")) == {"picky": (0, 1), "unscheduled": (2, 3)}


@pytest.mark.parametrize(
    "saved",
    [
        PODS.replace("\n", "\r\n").encode("utf-8-sig"),
        PODS.replace(",", "\t").encode("utf-16"),
        ("Pods, exported\n\n" + PODS.replace(",", ";").replace("25.5", "25,5") + ";;;\n").encode(),
        "\n".join(",".join(line.split(",")[::-1]) for line in PODS.replace("name", "Name").splitlines()).encode(),
        gzip.compress(PODS.encode(), mtime=0),
    ],
    ids=["Windows", "UTF-16 with tabs", "a spreadsheet's", "other order", "gzip"],
)
def test_a_trace_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert lives(run(tmp_path, saved)) == {"picky": (10, 70), "unscheduled": (20, 25.5)}
