"""Cells and settings that could mean two things, and the limits."""

import gzip
import re

import pytest

from apiserver.model.core.node import parse_node
from apiserver.model.input import text_files
from apiserver.model.input.yaml_text import documents_in
from emulator import InputError
from emulator.runtime.loading import load_scenario

PODS = "name,cpu_milli,memory_mib,num_gpu"


def load_trace(folder, text):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_scenario({"workloads": [{"name": "w", "trace": str(folder / "t.csv")}]})


def durations(*cells):
    return "submit;duration\n" + "".join(f"0;{cell}\n" for cell in cells)


def submits(*cells):
    return "submit;duration\n" + "".join(f"{cell};1\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (("1.234", "2.5"), [1.234, 2.5]),
        (("1,234", "2,5"), [1.234, 2.5]),
        (("1.234", "2.345,5"), [1234, 2345.5]),
        (("1,234", "1,234,567"), [1234, 1234567]),
        (("1 234,5", "1\xa0234", "1'234", "1,5E+03"), [1234.5, 1234, 1234, 1500]),
    ],
)
def test_the_other_cells_tell_decimals_from_thousands(tmp_path, cells, seconds):
    loaded = load_trace(tmp_path, durations(*cells))
    assert ([job.duration for job in loaded.workloads[0].trace], loaded.warnings) == (seconds, [])


@pytest.mark.parametrize(
    "cells",
    [
        ("12/03/2024 13:00", "13/03/2024 13:01"),
        ("3/12/2024 1:00 PM", "3/13/2024 13:01:00"),
        ("12.03.2024 13:00", "2024/03/13 13:01"),
        ("2024-03-12T14:00:00+01:00", "2024-03-13 13:01"),
        ("1710248400", "1710334860"),
        ("12-Mar-24 13:00", "March 13, 2024 1:01 PM"),
        ("3/12/24 13:00", "3/13/24 13:01"),
    ],
)
def test_times_count_from_the_first_however_they_are_written(tmp_path, cells):
    assert [job.submitted for job in load_trace(tmp_path, submits(*cells)).workloads[0].trace] == [0, 86460]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (durations("1,234"), "t.csv:2: duration: '1,234' is ambiguous: the comma may mark thousands or decimals"),
        (
            durations("1.234", "2,5"),
            "t.csv:2: duration: '1.234' is ambiguous: the point may mark thousands or decimals",
        ),
        (durations("2.5", "1,234"), "and line 2 has a decimal point. Write 1234 or 1.234"),
        (submits("01/02/2024 10:00"), "t.csv:2: submit: '01/02/2024 10:00' is ambiguous: the day or the month"),
        (submits("30.02.2024"), "t.csv:2: submit: '30.02.2024' is not a time"),
        ('submit,duration,user\n0,1,"ann\n1,1,bob\n', "t.csv:2: a quote opens here and is never closed"),
        ("submit,duration\n0,1,5\n", "t.csv:2: has 3 columns, but the header has 2. Quote a cell that has a comma"),
        ("submit,duration,Duration\n0,1,2\n", "t.csv:1: the column duration appears twice"),
        ("submit,duration,memory\n0,1,100m\n", "t.csv:2: memory: '100m' means thousandths of a byte"),
        (f"{PODS}\na,1,1,0.5\n", "t.csv:2: num_gpu: 0.5 is not a whole number"),
        ("name;cpu_milli;memory_mib;num_gpu\na;1.000;2.5;0\n", "t.csv:2: cpu_milli: '1.000' is ambiguous"),
        ("name;cpu_milli;memory_mib;num_gpu;gpu_milli\na;1;1;1;1.000\n", "gpu_milli: '1.000' is ambiguous"),
        ("submit\tduration\ttasks\n0.5\t1\t2.000\n", "the point may mark thousands or decimals. Write 2000 or 2"),
        (f"{PODS}\na,1.500,1,0\n", "t.csv:2: cpu_milli: 1.5 is not a whole number"),
        (submits("1710248400", "60"), "t.csv:3: submit: '60' is not a moment like the column's first"),
        ("JobID    Submit\n-------- ------\n", "t.csv:1: sacct cuts its cells short in this layout"),
        (b"PK\x03\x04\0", "t.csv:1: not a text file: it is a zip archive or a workbook"),
        (submits(1).encode("utf-16")[:-1], "t.csv:1: not a text file, or its encoding is damaged"),
        (gzip.compress(submits(1).encode(), mtime=0)[:-9], "cannot read"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_table_that_is_ambiguous_is_refused_with_its_line_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_trace(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (durations("1.234", "2.345"), "'1.234' is read with a decimal point"),
        ("submit,duration,memory\n0,1,4096\n", "w-0 asks for 4096 bytes of memory"),
        ("submit;duration\n45352.4166;1h\n", "submit is read as a spreadsheet's count of days"),
        ("submit,duration\n1710248400000,5\n", "duration is read as seconds, though submit is not"),
        ("submit,duration,nodes\n0,1,2\n", "ask for a number of nodes, which has no effect under the kube engine"),
        ("submit,duration,priority\n0,1,5\n", "these columns have no effect: priority"),
        (f"{PODS},qos,pod_phase\na,1,1,0,LS,Running\n", "these columns have no effect: qos"),
        (f"{PODS},creaton_time\na,1,1,0,5\n", "the column creaton_time has no effect. Did you mean creation_time?"),
    ],
)
def test_a_table_that_is_unlikely_to_be_meant_gets_its_warning_at_every_load(tmp_path, text, message):
    for _ in range(2):
        (warning,) = load_trace(tmp_path, text).warnings
        assert message in warning


def test_a_trace_that_was_changed_is_read_again(tmp_path):
    assert [load_trace(tmp_path, durations(cell)).workloads[0].trace[0].duration for cell in "121"] == [1, 2, 1]


AGAIN = "has no effect: it is given again at"
XML = "<property><name>yarn.scheduler.capacity.user-limit-factor</name><value>{}</value></property>\n"


@pytest.mark.parametrize(
    ("engine", "text", "message"),
    [
        ("slurm", "PriorityWeightAge=1\npriorityweightage=2\n", f"conf:1: PriorityWeightAge: {AGAIN} conf:2"),
        ("slurm", "PartitionName=a\nPartitionName=a\n", f"conf:1: PartitionName: {AGAIN} conf:2"),
        ("slurm", "PartitionName=DEFAULT MaxTime=1\nPartitionName=a MaxTime=2\n", None),
        ("lsf", "Begin Queue\nQUEUE_NAME=a\nPRIORITY=1\nPRIORITY=2\nEnd Queue\n", f"conf:3: PRIORITY: {AGAIN} conf:4"),
        (
            "yarn",
            f"\n<c>{XML.format(1)}{XML.format(2)}</c>",
            f"conf:2: yarn.scheduler.capacity.user-limit-factor: {AGAIN}",
        ),
        ("yarn", "queues: [{name: a}]\n---\nqueues: [{name: b}]\n", "conf:3: has no effect: only the file's first"),
    ],
)
def test_a_setting_that_is_given_twice_gets_a_warning(tmp_path, monkeypatch, engine, text, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "conf").write_text(text)
    warnings = load_scenario({"schedulers": [{"engine": engine, "config": "conf"}]}).warnings
    assert [warning[: len(message or "")] for warning in warnings] == [message] * bool(message)


def test_an_inline_configuration_may_be_longer_than_a_files_name():
    text = "".join(f"PartitionName=p{index}\n" for index in range(30))
    assert (
        len(load_scenario({"schedulers": [{"engine": "slurm", "config": text}]}).schedulers[0].config.partitions) == 30
    )


POOL = "{{name: {}, count: 150000, capacity: {{cpu: 1}}}}"
ALIASES = "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 10 if n else 1}]\n" for n in range(9))
DEPLOYMENT = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 2000000000}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: " + "[" * 100_000, "s.yaml:1: nested deeper than the limit of 100 levels"),
        (ALIASES, "s.yaml:7: aliases expand past the limit of 1,000,000 values"),
        (
            f"nodes: [{POOL.format('a')}, {POOL.format('b')}]",
            "s.yaml:1: nodes.b: the cluster would have more nodes than the",
        ),
        ("workloads: [{name: w, jobs: 6000, tasks: 1000}]", "w: makes about 6,000,000 pods at once, past the limit"),
        ("duration: 1d\nworkloads: [{name: w, arrivals: 1ms, duration: 2h}]", "about 7,200,001 pods at once"),
        (f"timeline: [{{at: 1, apply: {DEPLOYMENT}}}]", "timeline.0.apply: makes about 2,000,000,000 pods at once"),
        ("workloads: [{name: w, jobs: 20000000, arrivals: 1}]", "20,000,000 is past the limit of 10,000,000"),
    ],
    ids=["depth", "aliases", "nodes", "burst", "stream", "replicas", "jobs"],
)
def test_what_is_past_a_limit_is_refused(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        load_scenario(tmp_path / "s.yaml")


@pytest.mark.parametrize("packed", [False, True])
def test_a_file_past_the_limit_is_refused_also_when_it_is_small_until_unpacked(tmp_path, packed):
    with (tmp_path / "s.yaml").open("wb") as file:
        if packed:
            file.write(gzip.compress(b" " * 2**20) * ((text_files.MAX_FILE_BYTES >> 20) + 1))
        else:
            file.truncate(text_files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 256 MiB"):
        load_scenario(tmp_path / "s.yaml")


def test_a_trace_with_too_many_rows_is_refused_before_any_is_read(tmp_path):
    with pytest.raises(InputError, match="more rows than the limit of 10,000,000"):
        load_trace(tmp_path, "submit,duration\n" + "x\n" * 10_000_001)


def test_a_long_file_may_use_an_anchor_in_each_entry():
    text = f"- &usual {list(range(100))}\n" + f"- *usual  # {'node ' * 10}\n" * 11_000
    assert documents_in(text, "nodes.yaml")[0].entries()[-1].plain() == list(range(100))


def test_real_sizes_are_within_the_limits():
    pool = {"name": "a", "count": 50_000, "capacity": {"cpu": 16}, "zones": ["x", "y"], "taints": ["k:NoSchedule"]}
    workloads = [
        {"name": "burst", "jobs": 5000, "tasks": 100},
        {"name": "stream", "jobs": 10_000_000, "tasks": 10, "arrivals": "10ms", "duration": "1m"},
    ]
    nodes = load_scenario({"nodes": [pool], "workloads": workloads}).nodes
    assert len(nodes) == 50_000
    assert nodes[-2:] == [parse_node(node.raw) for node in nodes[-2:]]
