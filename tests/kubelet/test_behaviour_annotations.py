"""A pod that states only its duration is parsed by a fast path, which must agree with the full parser."""

import pytest

from apiserver.model.core.pod import JOB_SIZE, parse_pod
from apiserver.model.emulation.behaviour import DURATION, AnnotationError, behaviour_of

MAIN = {"name": "main"}
SPECS = [
    {"containers": [MAIN], "restartPolicy": "Never"},
    {"containers": [MAIN], "restartPolicy": "Always", "activeDeadlineSeconds": 9},
    {"containers": [MAIN], "restartPolicy": "OnFailure"},
    {"containers": [MAIN | {"command": ["sh", "-c", "sleep 3; exit 2"]}], "restartPolicy": "Never"},
    {"containers": [MAIN | {"command": ["sh", "-c", "exit 2"]}], "restartPolicy": "OnFailure"},
    {"containers": [MAIN, {"name": "other"}], "restartPolicy": "Never"},
    {"containers": [MAIN], "initContainers": [{"name": "first"}], "restartPolicy": "Never"},
    {"containers": [MAIN], "overhead": {"cpu": "1"}, "restartPolicy": "Never"},
]


def behaviour(spec, annotations):
    return behaviour_of(parse_pod({"metadata": {"name": "p", "annotations": annotations}, "spec": spec}))


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("annotations", [{DURATION: "0s"}, {DURATION: "1m30s", JOB_SIZE: "4"}])
def test_an_unrelated_annotation_changes_nothing(spec, annotations):
    assert behaviour(spec, annotations) == behaviour(spec, annotations | {"note": "any"})


def test_a_bad_duration_is_named():
    with pytest.raises(AnnotationError, match="'soon' is not a duration") as raised:
        behaviour(SPECS[0], {DURATION: "soon"})
    assert raised.value.annotation == DURATION
