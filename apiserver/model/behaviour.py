"""What a pod's fake container does, as its annotations declare it."""

import re
from typing import NamedTuple

from apiserver.model.duration import parse_duration
from apiserver.model.objects import Obj
from apiserver.model.pod import JOB_SIZE, Pod

DURATION = "schedlab/duration"
EXIT_CODE = "schedlab/exit-code"

_SLEEP = re.compile(r"(?:^|[\s;&/])sleep\s+([0-9]+(?:\.[0-9]+)?[smhd]?)(?=$|[\s;&])")
_SHELL_LOOP = re.compile(r"\b(?:while|until)\b")


class AnnotationError(ValueError):
    def __init__(self, annotation: str, cause: object) -> None:
        super().__init__(str(cause))
        self.annotation = annotation


class Behaviour(NamedTuple):
    duration: float | None  # None runs for ever
    exit_code: int


def behaviour_of(pod: Pod) -> Behaviour:
    code = pod.annotations.get(EXIT_CODE, "0")
    if not (code.isdecimal() and int(code) < 256):
        raise AnnotationError(EXIT_CODE, f"{code!r} is not an exit code from 0 to 255")
    if DURATION not in pod.annotations:
        return Behaviour(_sleep_of(pod.shape.spec["containers"][0]), int(code))
    try:
        return Behaviour(parse_duration(pod.annotations[DURATION]), int(code))
    except ValueError as error:
        raise AnnotationError(DURATION, error) from None


def check_job_size(metadata: Obj) -> None:
    for place in ("annotations", "labels"):
        size = (metadata.get(place) or {}).get(JOB_SIZE, "1")
        if not (size.isdecimal() and int(size) > 0):
            raise AnnotationError(JOB_SIZE, f"{size!r} is not a number of pods")


def _sleep_of(container: Obj) -> float | None:
    command = " ".join(map(str, (*(container.get("command") or ()), *(container.get("args") or ()))))
    sleeps = _SLEEP.findall(command)
    if not sleeps or _SHELL_LOOP.search(command):
        return None
    return sum(map(parse_duration, sleeps))
