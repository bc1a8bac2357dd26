import pytest

from emulator.experiments.recording.managers import authorship_of, last_manager
from emulator.experiments.recording.run_times import run_of


def at(second):
    return f"2025-01-01T00:00:{second:02}Z"


def ended(metadata=None, **status):
    runs = [(10, 20, 0), (11, 40, 2)]
    states = [{"state": {"terminated": {"startedAt": at(a), "finishedAt": at(b), "exitCode": c}}} for a, b, c in runs]
    return {"metadata": {"uid": "u", **(metadata or {})}, "status": {"containerStatuses": states, **status}}


@pytest.mark.parametrize(("seen_starting", "seconds"), [(None, 30), (69.75, 30.25), (50, 30)])
def test_a_run_is_timed_by_the_watch_if_the_timestamps_agree(seen_starting, seconds):
    ran = run_of(ended(), 100, seen_starting)
    assert (ran.seconds, ran.exit_code) == (seconds, 2)


@pytest.mark.parametrize(
    "pod",
    [
        ended(reason="Evicted"),
        ended(conditions=[{"type": "DisruptionTarget", "status": "True"}]),
        ended({"deletionTimestamp": at(59), "deletionGracePeriodSeconds": 30}),
        ended(containerStatuses=[]),
    ],
)
def test_a_pod_that_was_stopped_has_no_run(pod):
    assert run_of(pod, 100, None) is None


def test_a_pod_that_was_deleted_after_its_end_has_a_run():
    assert run_of(ended({"deletionTimestamp": at(45), "deletionGracePeriodSeconds": 0}), 100, None).seconds == 30


HELM = {"manager": "helm", "time": at(1)}
STATUS = {"manager": "kube-controller-manager", "time": at(5), "subresource": "status"}
SCALE = {"manager": "kubectl", "subresource": "scale"}


@pytest.mark.parametrize(
    ("before", "after", "generation", "manager"),
    [
        ([HELM], [HELM, STATUS], 1, "kube-controller-manager"),
        ([HELM, STATUS], [HELM | {"time": at(5)}, STATUS], 2, "helm"),
        ([HELM, STATUS], [SCALE, HELM, STATUS], 2, "kubectl"),
        ([SCALE, HELM, STATUS], [SCALE, HELM, STATUS], 2, "kubectl"),
        ([SCALE, HELM, STATUS], [SCALE, HELM, STATUS], 1, "kube-controller-manager"),
        ([], [], 2, ""),
    ],
)
def test_who_made_a_change(before, after, generation, manager):
    known = authorship_of({"metadata": {"generation": 1, "managedFields": before}})
    assert last_manager({"metadata": {"generation": generation, "managedFields": after}}, known) == manager
