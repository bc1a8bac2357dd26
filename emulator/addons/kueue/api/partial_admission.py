"""The annotations with which a Job lets Kueue admit fewer pods than it asks for."""

from apiserver.model.objects import EMPTY, Obj
from emulator.addons.kueue.api import names

TRUE, FALSE = ("1", "t", "T", "true", "True", "TRUE"), ("0", "f", "F", "false", "False", "FALSE")  # as Go reads them


def job_size(job: Obj) -> int:
    """Return the most pods that the Job runs at once."""
    parallelism = job["spec"].get("parallelism", 1)
    return int(min(parallelism, job["spec"].get("completions", parallelism)))


def min_parallelism(job: Obj) -> int:
    """Return 0 if the Job must be admitted whole."""
    text = job["metadata"].get("annotations", EMPTY).get(names.MIN_PARALLELISM, "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def completions_follow(job: Obj) -> bool:
    return job["metadata"].get("annotations", EMPTY).get(names.COMPLETIONS_FOLLOW) in TRUE
