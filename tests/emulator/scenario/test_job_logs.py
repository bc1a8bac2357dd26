import gzip

import pytest

from emulator import InputError
from emulator.runtime.loading import load_scenario
from tests.support.batch import scenario

SWF = """; a log
1 0 5 100 2 -1 -1 2 600 -1 1 7 1 -1 3 -1 -1 -1
2 30 5 0 1 -1 -1 1 600 -1 0 7 1 -1 3 -1 -1 -1
3 60 5 20 4 -1 -1 -1 -1 -1 1 -1 1 -1 -1 -1 -1 -1
"""
SACCT = """JobID|JobName|User|Partition|Submit|Elapsed|Timelimit|AllocCPUS|NNodes
1|"odd|7|3|2024-03-01T10:00:00|00:01:40|10:00|2|2
1.batch|batch|||2024-03-01T10:00:00|00:01:40||2|1
2|x|7|3|2024-03-01T10:00:30|00:00:00|10:00|0|1
3|y|||2024-03-01T10:01:00|00:00:20|UNLIMITED|4|4
"""
CSV = "name,submit,duration,tasks,limit,user,queue\nw-1,0,100,2,10m,7,3\nw-2,30,,1,,,\nw-3,1m,20s,4,,,\n"


def load(folder, data):
    (folder / "log").write_bytes(data)
    return load_scenario(scenario("slurm", None, {"name": "w", "trace": str(folder / "log")}))


@pytest.mark.parametrize("text", [SWF, SACCT, CSV], ids=["swf", "sacct", "csv"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_each_format_gives_the_same_jobs_and_reports_the_row_that_cannot_run(tmp_path, text, pack):
    loaded = load(tmp_path, pack(text.encode()))
    tags = {"schedlab/time-limit": "600s", "schedlab/user": "7", "schedlab/queue": "3"}
    assert [tuple(each) for each in loaded.workloads[0].trace] == [
        ("w-1", 0, 100, {"cpu": 1000}, 2, {"metadata": {"annotations": tags}}),
        ("w-3", 60, 20, {"cpu": 1000}, 4, {"metadata": {"annotations": {}}}),
    ]
    assert "1 of 3 rows cannot run and are left out: 1 with no run time" in loaded.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "submit,duration,tasks,cpu,memory,gpu\n0,1,1,1,1Gi,\n0,1,2,1,1Gi,\n0,1,2,2,1Gi,\n0,1,2,2,2Gi,\n0,1,2,2,2Gi,1\n",
        "Submit|ElapsedRaw|NNodes|NCPUS|ReqMem|ReqTRES|JobID\n"
        "0|1|1|1|1G||1\n0|1|2|2|2G||2\n0|1|2|4|2G||3\n0|1|2|4|4G||4\n0|1|2|4|4G|gres/gpu=2|5\n",
    ],
    ids=["csv", "sacct"],
)
def test_rows_that_are_nearly_alike_keep_their_own_sizes(tmp_path, text):
    jobs = load(tmp_path, text.encode()).workloads[0].trace
    sizes = [
        (job.tasks, *map(job.requests.get, ("cpu", "nvidia.com/gpu")), job.requests["memory"] >> 30) for job in jobs
    ]
    assert sizes == [(1, 1000, None, 1), (2, 1000, None, 1), (2, 2000, None, 1), (2, 2000, None, 2), (2, 2000, 1000, 2)]


@pytest.mark.parametrize("text", [SWF.replace("1 600", "1 x"), SACCT.replace(":30", ":99"), CSV.replace(",,1", ",x,1")])
def test_a_bad_cell_is_named_by_its_line(tmp_path, text):
    with pytest.raises(InputError, match=r"log:[34]: "):
        load(tmp_path, text.replace("00:00:00", "00:00:01").replace("|0|1", "|1|1").encode())


def test_typed_gpus_are_read_and_rows_whose_gpus_are_rounded_up_are_counted(tmp_path):
    gpus = ["gpu:a100=4", "gpu:a100=4,gres/gpu:t4=2,gres/gpumem=9G", "gpu=4,gres/gpu:a100=2", "gpu=5", "gpu:t4=1"]
    rows = "".join(f"{i}|0|9|cpu=2,node=2,gres/{each}\n" for i, each in enumerate(gpus))
    loaded = load(tmp_path, f"JobID|Submit|ElapsedRaw|AllocTRES\n{rows}".encode())
    assert [job.requests["nvidia.com/gpu"] for job in loaded.workloads[0].trace] == [2000, 3000, 2000, 3000, 1000]
    assert "2 rows have GPUs that do not divide evenly among their nodes (line 5, 6)" in loaded.warnings[0]
