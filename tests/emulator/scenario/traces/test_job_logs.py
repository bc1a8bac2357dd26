import gzip
import re
import sys
from datetime import datetime, timedelta

import pytest

import emulator
from emulator import InputError
from emulator.runtime.loading import load_scenario
from tests.support.batch import scenario

SWF = """; a log
1 0 5 100 2 -1 -1 2 600 -1 1 7 1 -1 3 -1 -1 -1
2 30 5 0 1 -1 -1 1 600 -1 0 7 1 -1 3 -1 -1 -1
3 60 5 20 4 -1 -1 -1 -1 -1 1 -1 1 -1 -1 -1 -1 -1
"""
SACCT = """JobID|JobName|User|Partition|Submit|Elapsed|Timelimit|AllocCPUS
1|"odd|7|3|2024-03-01T10:00:00|00:01:40|10:00|2
1.batch|batch|||2024-03-01T10:00:00|00:01:40||2
2|x|7|3|2024-03-01T10:00:30|00:00:00|10:00|0
3|y|||2024-03-01T10:01:00|00:00:20|UNLIMITED|4
"""
CSV = "name,submit,duration,tasks,limit,user,queue\nw-1,0,100,2,10m,7,3\nw-2,30,,1,,,\nw-3,1m,20s,4,,,\n"


def logged(folder, data, **keys):
    (folder / "log").write_bytes(data.encode() if isinstance(data, str) else data)
    return scenario("slurm", None, {"name": "w", "trace": str(folder / "log"), **keys})


def load(folder, data, **keys):
    return load_scenario(logged(folder, data, **keys))


def jobs_in(folder, data, **keys):
    return load(folder, data, **keys).workloads[0].trace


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


def test_the_groups_of_an_swf_log_get_a_warning_if_there_are_several(tmp_path):
    assert not any("column 13" in each for each in load(tmp_path, SWF).warnings)
    assert "not their 2 groups" in load(tmp_path, SWF.replace("1 -1 1 -1 -1", "1 -1 2 -1 -1")).warnings[-1]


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
        load(tmp_path, text.replace("00:00:00", "00:00:01").replace("|0\n", "|1\n").encode())


def test_typed_gpus_are_read_and_rows_whose_gpus_are_rounded_up_are_counted(tmp_path):
    gpus = ["gpu:a100=4", "gpu:a100=4,gres/gpu:t4=2,gres/gpumem=9G", "gpu=4,gres/gpu:a100=2", "gpu=5", "gpu:t4=1"]
    rows = "".join(f"{i}|0|9|cpu=2,node=2,gres/{each}\n" for i, each in enumerate(gpus))
    loaded = load(tmp_path, f"JobID|Submit|ElapsedRaw|AllocTRES\n{rows}".encode())
    assert [job.requests["nvidia.com/gpu"] for job in loaded.workloads[0].trace] == [2000, 3000, 2000, 3000, 1000]
    assert "2 rows have GPUs that do not divide evenly among their nodes (line 5, 6)" in loaded.warnings[0]


GIB = 2**30
JOB = "JobID|Submit|Elapsed|{}\n1|2024-03-01T10:00:00|00:10:00|{}\n"


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (JOB.format("NCPUS|NNodes|AllocGRES", "8|1|gpu:4"), (1, 8, 0, 4)),
        (JOB.format("NCPUS|NNodes|AllocGRES", "8|2|gpu:a100:4(IDX:0-1,3),gpu:t4:2"), (2, 4, 0, 3)),
        (JOB.format("NCPUS|NNodes|AllocGRES", "8|1|7696487:2"), (1, 8, 0, 2)),
        (JOB.format("NCPUS|ReqNodes|ReqGRES", "8|2-4|PER_NODE:gpu:2"), (2, 4, 0, 2)),
        (JOB.format("NCPUS|NNodes|ReqMem", "1.50K|3|1.50Gc"), (3, 512, 768 * GIB, 0)),
        (JOB.format("NCPUS|NodeList|ReqMem", "6|a[01-02],b|2Gn"), (3, 2, 2 * GIB, 0)),
        ("JobID,Submit,ElapsedRaw,NCPUS\n7.0,0,5.0,2.0\n", (2, 1, 0, 0)),
        (JOB.format("NCPUS|gpus|mem", "8|2|4G"), (1, 8, 4 * GIB, 2)),
        ("1 0 0 100 4 -1 9 4 200 8000000 1 1 1 -1 1 -1 -1 -1\n", (4, 1, 8_192_000_000, 0)),
        ("1 0 0 100 4 -1 1024 4 200 -1 1 1 1 -1 1 -1 -1 -1\n", (4, 1, 2**20, 0)),
        ("job_id,submit_time,runtime,cpus,gpus,mem\n7,0,5,4,2,16gb\n", (1, 4, 16 * 10**9, 2)),
        ("submit,duration,num_nodes,ncpus,gpus_per_node,Memory (GiB)\n0,5,2,1.50K,4,8\n", (2, 768, 4 * GIB, 4)),
        ("submit,duration,tasks,cpu_milli,mem_per_cpu_mib\n0,5,3,2000,512\n", (3, 2, GIB, 0)),
        ("name;cpu_milli;memory_mib;num_gpu\na;4.000;1.048.576;0\n", (1, 4, 1024 * GIB, 0)),
        ("name;cpu_milli;memory_mib;num_gpu\na;4000.000;1024.000;1.000\n", (1, 4, GIB, 1)),
    ],
)
def test_a_jobs_pods_cpus_memory_and_gpus_are_read_under_their_usual_names(tmp_path, text, size):
    (job,) = jobs_in(tmp_path, text)
    cpu, memory, gpus = (job.requests.get(name, 0) for name in ("cpu", "memory", "nvidia.com/gpu"))
    assert (job.tasks, cpu / 1000, memory, gpus / 1000) == size


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("start,end\n0,600\n90,180\n", {"submit": "start"}),
        ("submit,duration_ms\n1710248400000,600000\n1710248490000,90000\n", None),
        ("submit,elapsed\n45363.5416667,00:10:00\n45363.5427083,0 days 00:01:30\n", None),
        ("JobID,Submit,Elapsed,NCPUS\n1,45363.5416667,0.0069444,1\n2,45363.5427083,0.0010417,1\n", None),
        ("submit,start,end\n0,0,0\n1710248400,1710248500,1710249100\n1710248490,1710248490,1710248580\n", None),
        (
            "t,len\n0,10\n90000000,1.5\n",
            {"submit": {"column": "T", "unit": "us"}, "duration": {"column": "len", "unit": "min"}},
        ),
        (
            "submit,duration,wall\n1/2/24 9:00:00,1,600\n1/2/24 9:01:30,1,90\n",
            {"submit": {"format": "%m/%d/%y %X"}, "duration": "wall"},
        ),
    ],
)
def test_times_are_read_in_any_unit(tmp_path, text, columns):
    assert [job[1:3] for job in jobs_in(tmp_path, text, columns=columns)] == [(0, 600), (90, 90)]


def test_the_result_counts_each_row(tmp_path):
    rows = [
        "1|0|00:00:05|1",
        "1.0|0|00:00:05|1",
        "2|0|INVALID|1",
        "3|Unknown|00:00:05|1",
        "4|9|00:00:05|1",
        "Total||0:15",
    ]
    result = emulator.run(logged(tmp_path, "\n".join(["JobID|Submit|Elapsed|NCPUS", *rows]), to="9s"))
    causes = {"invalid": 1, "noSubmitTime": 1, "total": 1}
    assert result.traces.w == {"rows": 6, "jobs": 1, "outsideWindow": 1, "steps": 1, "leftOut": 3, "causes": causes}


def test_a_job_named_total_runs_unless_it_is_the_last_row(tmp_path):
    assert [job.name for job in jobs_in(tmp_path, "name,submit,duration\ntotal,0,1\na,1,1\nTotal,1,2\n")] == [
        "total",
        "a",
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            JOB.format("NCPUS|Priority|Reservation|Licenses|MaxRSS", "1|900|maint||5K"),
            "no effect: priority, reservation$",
        ),
        (
            JOB.format("AllocTRES", "cpu=1,billing=1,license/matlab=1"),
            "ask for license/matlab, which the cluster lacks",
        ),
        (JOB.format("NCPUS|NNodes", "3|2"), "have CPUs that do not divide evenly"),
        (JOB.format("Constraints|NCPUS", "ib|opa|1"), "have Constraints whose features no node has"),
        (JOB.format("ReqTRES", "cpu=1,gres/gpu:a100=1"), "ask for GPUs of the type a100"),
        (JOB.format("NCPUS|Eligible", "1|2024-03-01T11:00:00"), "Eligible has no effect"),
        (JOB.format("NCPUS|State", "1|RUNNING"), "had not ended"),
        ("submit,duration,nodes,cpus\n0,1,2,8\n", "read as a job's totals over its nodes: cpus"),
        ("2 0 0 100 4 -1 -1 4 200 -1 1 1 1 -1 1 -1 1 10\n", "wait for an earlier job"),
    ],
)
def test_what_bears_on_scheduling_and_is_not_played_is_named(tmp_path, text, warning):
    (found,) = load(tmp_path, text).warnings
    assert re.search(warning, found)


DATED = "submit,duration,limit\n" + "".join(f"2024-03-0{day},600,20m\n" for day in (1, 2, 3, 4))


@pytest.mark.parametrize(
    ("keys", "times", "limit"),
    [
        ({"from": "12h", "to": "3d"}, [(43200, 600), (129600, 600)], "1200s"),
        ({"from": "2024-03-03", "speed": "10x"}, [(0, 60), (8640, 60)], "120s"),
        ({"to": "2024-03-02T00:00:01", "speed": {"arrivals": 2}}, [(0, 600), (43200, 600)], "1200s"),
    ],
)
def test_a_window_is_cut_on_the_traces_clock_and_then_played_at_its_speed(tmp_path, keys, times, limit):
    jobs = jobs_in(tmp_path, DATED, **keys)
    assert [job[1:3] for job in jobs] == times
    assert jobs[0].template["metadata"]["annotations"] == {"schedlab/time-limit": limit}


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (DATED, {"from": "9d"}, "from: leaves no job"),
        (DATED, {"speed": 0}, "speed: must be from"),
        (CSV, {"from": "2024-03-01"}, "from: is a date, but the trace has none"),
        (CSV, {"columns": {"cpu": "task"}}, "has no column 'task', for columns.cpu. Did you mean tasks?"),
        (CSV, {"columns": {"memory": {"column": "tasks", "unit": "s"}}}, "'s' is not a unit of memory"),
    ],
)
def test_a_key_that_does_not_suit_the_trace_is_refused(tmp_path, text, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(tmp_path, text, **keys)


def test_parquet_is_read_with_its_types_and_names_the_library_that_it_needs(tmp_path, monkeypatch):
    import pyarrow.parquet

    columns = {"at": [datetime(2024, 3, 1, 0, minute) for minute in (0, 2, 3)], "gpus": [0.5, None, 1.0]}
    columns["runtime"] = [timedelta(days=1), timedelta(seconds=1.5), None]
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "log")
    data = (tmp_path / "log").read_bytes()
    jobs = jobs_in(tmp_path, data, columns={"submit": "at"})
    assert [job[1:4] for job in jobs] == [(0, 86400, {"cpu": 1000, "nvidia.com/gpu": 500}), (120, 1.5, {"cpu": 1000})]
    with pytest.raises(InputError, match="cannot read"):
        load(tmp_path, data[:-20])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="is a Parquet file, which needs pyarrow"):
        load(tmp_path, data)


def test_jobs_wait_for_the_licenses_that_slurm_has(tmp_path):
    (tmp_path / "log").write_text("JobID|Submit|ElapsedRaw|AllocTRES\n" + "1|0|60|cpu=1,license/ansys=2\n" * 2)
    result = emulator.run(scenario("slurm", {"Licenses": "ansys:3"}, {"name": "w", "trace": str(tmp_path / "log")}))
    first, second = sorted(float(row["started"]) for row in result.table("pods"))
    assert second >= first + 60
