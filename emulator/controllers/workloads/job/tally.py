"""What is known of one Job's pods: which are active, and how the others ended."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from apiserver.client.clocks.clock import Timer
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj, condition_of, parse_timestamp
from emulator.controllers.base.conditions import holds, status_of
from emulator.controllers.base.retries import doubling
from emulator.controllers.workloads.job import rules
from emulator.controllers.workloads.job.rules import Verdict
from emulator.controllers.workloads.scale_down import container_statuses

INITIAL_BACKOFF_SECONDS = 10.0
MAX_BACKOFF_SECONDS = 600.0
# Upstream keeps each pod, by a finalizer, until it is counted. Here the remaining pods are counted again after a
# restart, and this annotation, SUCCEEDED,FAILED, counts the removed pods. That saves a write for each pod.
REMOVED_PODS = "schedlab/removed-pods"
DISMISSED = "schedlab/dismissed"  # marks a pod that its Job no longer wants; upstream removes the finalizer instead


@dataclass(slots=True)
class Backoff:
    """The exponential backoff after the failures of a Job's pods, or of one index's pods."""

    failures: int = 0  # in a row
    last_failure: float = 0.0
    ends: float = 0.0

    def fail(self, when: float) -> None:
        self.failures, self.last_failure = self.failures + 1, max(self.last_failure, when)
        self.ends = self.last_failure + doubling(INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS, self.failures)


@dataclass(slots=True)
class Indexes:
    """The outcome so far of each index of an Indexed Job."""

    succeeded: set[int]
    failed: set[int]
    backoffs: dict[int, Backoff] = field(default_factory=dict)  # under `backoffLimitPerIndex`
    failures: Counter[int] = field(default_factory=Counter)  # by index; an ignored failure only backs off
    lowest: int = 0  # every lower index has ended

    def open(self, completions: int) -> Iterator[int]:
        while self.lowest in self.succeeded or self.lowest in self.failed:
            self.lowest += 1
        return (i for i in range(self.lowest, completions) if i not in self.succeeded and i not in self.failed)


class Tally:
    """The controller's running record of one Job and its pods. Times are Unix times."""

    def __init__(self, job: Obj, pods: list[Pod], now: float) -> None:
        spec, status = job["spec"], job.get("status") or {}
        self.job, self.status = job, status  # the status as last written
        self.uid: str = job["metadata"]["uid"]
        self.flushed: Obj = status  # the status that upstream would last have written
        self.uncounted = 0  # pods that have ended, and would still have upstream's finalizer
        self.pods: dict[str, Pod] = {}  # keyed by pod name, as are the next five
        self.active: dict[str, int | None] = {}  # each pod's index, from the moment its creation is requested
        self.unobserved: dict[str, bool] = {}  # pods not yet seen in the watch: whether the server confirmed each
        self.ready: set[str] = set()
        self.terminating: set[str] = set()
        self._outcomes: dict[str, bool] = {}  # whether each counted pod succeeded
        self.removed = _removed_pods(job)
        self.succeeded, self.failed = self.removed
        self.backoff = Backoff()
        self.verdict = _verdict_in(job) if status else None
        self.indexes: Indexes | None = None
        if spec.get("completionMode") == "Indexed":
            parse = partial(rules.parse_indexes, below=spec["completions"])
            self.indexes = Indexes(parse(status.get("completedIndexes")), parse(status.get("failedIndexes")))
        self.started = parse_timestamp(status["startTime"]) if status.get("startTime") else None
        self.finished = _finish_time(job, now) if status else None
        for pod in pods:
            self.observe(None, pod, partial(_end_time, pod, now))
        succeeded, failed = status.get("succeeded") or 0, status.get("failed") or 0
        self.uncounted = max(0, self.succeeded + self.failed - succeeded - failed)
        self.succeeded, self.failed = max(self.succeeded, succeeded), max(self.failed, failed)
        self.names_generated = self.succeeded + self.failed + len(self.active)
        self.unanswered = 0  # pod creations without a reply yet
        self.batch_size: int | None = None  # concurrent creations, for a very wide Job or after a refusal
        self.refused = False
        self.create_events_left = 0  # how many more pods get a SuccessfulCreate event
        self.is_limited = False
        self.timer: Timer | None = None
        self.due = 0.0
        self.resync_due = 0.0  # when upstream would sync again because of its last status write

    def observe(self, old: Pod | None, new: Pod | None, end_time: Callable[[], float]) -> None:
        """Take in a change of one of the Job's pods. `end_time` is asked only about a pod that has failed."""
        pod = new or old
        assert pod
        name = pod.name
        if old is None:
            self.unobserved.pop(name, None)
            if not (pod.terminating and (self.job["spec"].get("suspend") or DISMISSED in pod.annotations)):
                self.active[name] = rules.index_of(pod) if self.indexes else None
        if new is None or pod.finished:
            self.ready.discard(name)
            self.terminating.discard(name)
            self._count(pod, end_time)
        elif pod.terminating:
            self.ready.discard(name)
            self.terminating.add(name)
            if not replaces_only_when_stopped(self.job["spec"]):
                self._count(pod, end_time)
        elif pod.phase == "Running" and holds(pod.raw, "Ready"):
            self.ready.add(name)
        else:
            self.ready.discard(name)
        if new is not None:
            self.pods[name] = new
        elif self.pods.pop(name, None) and (succeeded := self._outcomes.pop(name, None)) is not None:
            self.removed = self.removed[0] + succeeded, self.removed[1] + (not succeeded)

    def completed(self) -> int:
        return len(self.indexes.succeeded) if self.indexes else self.succeeded

    def evaluate(self, now: float) -> Verdict | None:
        spec, indexes = self.job["spec"], self.indexes
        if self.failed > spec["backoffLimit"] or self._restarts_too_often():
            return rules.BACKOFF_LIMIT_EXCEEDED
        if (deadline := self.deadline()) is not None and now >= deadline - 1e-3:
            return rules.DEADLINE_EXCEEDED
        if indexes and indexes.failed:
            if len(indexes.failed) > spec.get("maxFailedIndexes", spec["completions"]):
                return rules.MAX_FAILED_INDEXES_EXCEEDED
            if len(indexes.failed) + len(indexes.succeeded) >= spec["completions"]:
                return rules.FAILED_INDEXES
        if indexes and (verdict := rules.success_by_policy(spec, indexes.succeeded)):
            return verdict
        if not self.active and self.completed() >= spec.get("completions", 1):
            return rules.COMPLETIONS_REACHED
        return None

    def deadline(self) -> float | None:
        seconds = self.job["spec"].get("activeDeadlineSeconds")
        if seconds is None or self.started is None or self.job["spec"].get("suspend"):
            return None
        return self.started + float(seconds)

    def _count(self, pod: Pod, end_time: Callable[[], float]) -> None:
        if pod.name not in self.active:
            return
        index = self.active.pop(pod.name)
        self.uncounted += 1
        if pod.phase != "Succeeded":
            self._count_failure(pod, index, end_time())
            return
        self._outcomes[pod.name] = True
        self.succeeded += 1
        if self.backoff.failures:
            self.backoff = Backoff()
        if self.indexes and index is not None and index < self.job["spec"]["completions"]:
            self.indexes.succeeded.add(index)

    def _count_failure(self, pod: Pod, index: int | None, now: float) -> None:
        spec = self.job["spec"]
        action, cause = rules.failure_action(spec, pod)
        failed_at = now if _has_finish_time(pod) else parse_timestamp(pod.raw["metadata"]["creationTimestamp"])
        if action != "Ignore":
            self._outcomes[pod.name] = False
            self.failed += 1
        if action == "FailJob":
            self.verdict = self.verdict or Verdict(False, "PodFailurePolicy", cause)
        if self.indexes is None or index is None or "backoffLimitPerIndex" not in spec:
            self.backoff.fail(failed_at)
            return
        self.indexes.backoffs.setdefault(index, Backoff()).fail(failed_at)
        self.indexes.failures[index] += action != "Ignore"
        is_exhausted = action == "FailIndex" or self.indexes.failures[index] > spec["backoffLimitPerIndex"]
        if is_exhausted and index not in self.indexes.succeeded:
            self.indexes.failed.add(index)

    def _restarts_too_often(self) -> bool:
        spec = self.job["spec"]
        if spec["template"]["spec"].get("restartPolicy") != "OnFailure":
            return False
        unfinished = (pod for pod in self.pods.values() if not pod.finished)
        restarts = sum(each.get("restartCount", 0) for pod in unfinished for each in container_statuses(pod))
        return bool(restarts >= max(1, spec["backoffLimit"]))


def replaces_only_when_stopped(spec: Obj) -> bool:
    """Return whether a terminating pod is counted and replaced only once it has stopped."""
    return spec.get("podReplacementPolicy") == "Failed" or "podFailurePolicy" in spec


def _removed_pods(job: Obj) -> tuple[int, int]:
    succeeded, _, failed = (job["metadata"].get("annotations") or EMPTY).get(REMOVED_PODS, "").partition(",")
    return (int(succeeded), int(failed)) if succeeded.isdecimal() and failed.isdecimal() else (0, 0)


def _verdict_in(job: Obj) -> Verdict | None:
    for type_ in ("FailureTarget", "SuccessCriteriaMet"):
        if (condition := condition_of(job, type_)) and condition.get("status") == "True":
            return Verdict(type_ != "FailureTarget", condition.get("reason", ""), condition.get("message", ""))
    return None


def _finish_time(job: Obj, now: float) -> float | None:
    if not rules.is_finished(job):
        return None
    condition = condition_of(job, "Complete") or condition_of(job, "Failed") or EMPTY
    return parse_timestamp(since) if (since := condition.get("lastTransitionTime")) else now


def _has_finish_time(pod: Pod) -> bool:
    """Return whether a failed pod shows when it ended.

    A pod that a kubelet rejected does not, so upstream counts its backoff from its creation.
    """
    if not pod.finished or pod.terminating or status_of(pod.raw, "Ready") == "False":
        return True
    return any("terminated" in (each.get("state") or EMPTY) for each in container_statuses(pod))


def _end_time(pod: Pod, now: float) -> float:
    states = ((each.get("state") or EMPTY).get("terminated") or EMPTY for each in container_statuses(pod))
    stamps = [state["finishedAt"] for state in states if state.get("finishedAt")]
    return min(now, parse_timestamp(max(stamps, default=pod.raw["metadata"]["creationTimestamp"])))
