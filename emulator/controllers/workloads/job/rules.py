"""The parts of a Job's spec that decide its outcome: indexes, the pod failure policy and the success policy."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj
from emulator.controllers.base.conditions import holds, status_of
from emulator.controllers.workloads.scale_down import container_statuses

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"


class Verdict(NamedTuple):
    """A Job's outcome, with the reason and the message of its condition."""

    succeeded: bool
    reason: str
    message: str


COMPLETIONS_REACHED = Verdict(True, "CompletionsReached", "Reached expected number of succeeded pods")
BACKOFF_LIMIT_EXCEEDED = Verdict(False, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
DEADLINE_EXCEEDED = Verdict(False, "DeadlineExceeded", "Job was active longer than specified deadline")
FAILED_INDEXES = Verdict(False, "FailedIndexes", "Job has failed indexes")
MAX_FAILED_INDEXES_EXCEEDED = Verdict(
    False, "MaxFailedIndexesExceeded", "Job has exceeded the specified maximal number of failed indexes"
)


def is_finished(job: Obj) -> bool:
    return holds(job, "Complete") or holds(job, "Failed")


def index_of(pod: Pod) -> int | None:
    text = pod.annotations.get(COMPLETION_INDEX, "")
    return int(text) if text.isdecimal() else None


def format_indexes(indexes: Iterable[int]) -> str:
    """Format indexes as upstream does, for example `1,3-5,7,8`."""
    parts = []
    for _, pairs in groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0]):
        run = [str(index) for _, index in pairs]
        parts += run if len(run) < 3 else [f"{run[0]}-{run[-1]}"]
    return ",".join(parts)


def parse_indexes(text: str | None, below: int) -> set[int]:
    found: set[int] = set()
    for first, _, last in (part.partition("-") for part in (text or "").split(",")):
        if first.isdecimal() and (last or first).isdecimal():
            found.update(range(int(first), min(int(last or first) + 1, below)))
    return found


def failure_action(spec: Obj, pod: Pod) -> tuple[str, str]:
    """Return the action of the first matching `podFailurePolicy` rule, and a message that says why it matches."""
    for number, rule in enumerate((spec.get("podFailurePolicy") or EMPTY).get("rules") or ()):
        if cause := _exit_code_match(rule.get("onExitCodes"), pod) or _condition_match(rule, pod):
            return rule["action"], f"{cause} matching {rule['action']} rule at index {number}"
    return "Count", ""


def success_by_policy(spec: Obj, succeeded: set[int]) -> Verdict | None:
    for number, rule in enumerate((spec.get("successPolicy") or EMPTY).get("rules") or ()):
        text = rule.get("succeededIndexes")
        wanted = parse_indexes(text, spec["completions"]) if text else succeeded
        if succeeded and len(wanted & succeeded) >= (rule.get("succeededCount") or len(wanted)):
            return Verdict(True, "SuccessPolicy", f"Matched rules at index {number}")
    return None


def _exit_code_match(rule: Obj | None, pod: Pod) -> str:
    if rule is None:
        return ""
    for container in container_statuses(pod):
        code = ((container.get("state") or EMPTY).get("terminated") or EMPTY).get("exitCode")
        applies = code and rule.get("containerName") in (None, container["name"])
        if applies and (code in (rule.get("values") or ())) == (rule.get("operator") == "In"):
            return f"Container {container['name']} for pod {pod.key} failed with exit code {code}"
    return ""


def _condition_match(rule: Obj, pod: Pod) -> str:
    for pattern in rule.get("onPodConditions") or ():
        if status_of(pod.raw, pattern["type"]) == (pattern.get("status") or "True"):
            return f"Pod {pod.key} has condition {pattern['type']}"
    return ""
