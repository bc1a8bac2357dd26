import json

import pytest

from emulator import InputError
from emulator.runtime.loading import load_scenario

SLEEP = {"type": "DelayProfile", "delay": 20.5}
PLATFORM = {"flops": "1G", "bandwidth": "100M"}


def load(folder, profile, platform=None, **job):
    jobs = [
        {"id": 7, "subtime": 3, "res": 2, "profile": "p", **job},
        {"id": "b", "subtime": 9, "res": 1, "profile": "s"},
    ]
    (folder / "w.json").write_text(json.dumps({"nb_res": 2, "jobs": jobs, "profiles": {"p": profile, "s": SLEEP}}))
    return load_scenario({"workloads": [{"name": "w", "trace": str(folder / "w.json"), "platform": platform}]})


@pytest.mark.parametrize(
    ("profile", "seconds"),
    [
        ({"type": "delay", "delay": 5}, 5),
        ({"type": "SequentialCompositionProfile", "seq": ["s", "s"], "repeat": 2}, 82),
        ({"type": "ParallelTaskProfile", "cpu": [1e9, 3e9]}, 3),
        ({"type": "parallel", "cpu": [1e9, 0], "com": [9e9, 4e8, 2e8, 0]}, 4),
        ({"type": "ParallelTaskHomogeneousProfile", "cpu": 6e9, "com": 1e8}, 6),
        ({"type": "parallel_homogeneous_total", "cpu": 6e9, "com": 0}, 3),
        ({"type": "delay", "delay": 500}, 100),
    ],
)
def test_a_job_runs_for_its_profiles_time_or_its_walltime(tmp_path, profile, seconds):
    job = load(tmp_path, profile, PLATFORM, walltime=100).workloads[0].trace[0]
    tags = {"metadata": {"annotations": {"schedlab/time-limit": "100s"}}}
    assert tuple(job) == ("w-7", 3, seconds, {"cpu": 1000}, 2, tags)


def test_a_replayed_application_is_left_out_and_unread_fields_are_named(tmp_path):
    loaded = load(tmp_path, {"type": "TraceReplayProfile"}, extra_data='{"dependencies": ["b"]}')
    assert loaded.workloads[0].trace_rows["causes"] == {"unknownProfile": 1}
    assert loaded.warnings[1].endswith("these fields of jobs have no effect: dependencies")


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"type": "parallel_homogeneous", "cpu": 1, "com": 0}, "profiles.p: has an amount of work, and no run time"),
        ({"type": "composed", "seq": ["p"]}, "Does one contain itself"),
        ({"type": "composed", "seq": ["q"]}, "profiles.p.seq.0: there is no profile 'q'"),
    ],
)
def test_a_profile_without_a_time_is_refused(tmp_path, profile, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, profile)
