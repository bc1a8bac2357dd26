"""The Job controller: it keeps a Job's pods going, and replaces failed ones after a backoff."""

from dataclasses import dataclass, field
from functools import partial

from apiserver.client.clock import Timer
from apiserver.client.context import Context
from apiserver.client.informer import Informer, start_all, unparsed
from apiserver.model import requests
from apiserver.model.kinds import JOBS, PODS
from apiserver.model.objects import Obj, condition_of, controller_reference, key_of
from apiserver.model.pod import JOB, JOB_SIZE, Pod, parse_pod
from apiserver.model.randomness import generated_name, stable_hash
from apiserver.model.requests import Reply

SYNC_BATCH_SECONDS = 1.0  # upstream gathers a Job's pod events for this long
INITIAL_BACKOFF_SECONDS = 10.0
MAX_BACKOFF_SECONDS = 600.0


@dataclass(slots=True)
class _Tally:
    """What is known of one Job's pods."""

    job: Obj | None = None
    pods: dict[str, Pod] = field(default_factory=dict)  # by name
    active: set[str] = field(default_factory=set)  # names, from the moment that they are asked for
    succeeded: int = 0
    failed: int = 0
    failures_in_a_row: int = 0
    last_failure: float = 0.0
    named: int = 0
    status: Obj = field(default_factory=dict)  # as last written
    timer: Timer | None = None
    due: float = 0.0


class JobController:
    def __init__(self, context: Context) -> None:
        self._context, self._clock = context, context.clock
        self._tallies: dict[str, _Tally] = {}  # by the Job's UID
        self._pods = Informer(context, PODS, parse_pod, self._pod_changed)
        self._jobs = Informer(context, JOBS, unparsed, self._job_changed)

    async def start(self) -> None:
        await start_all(self._pods, self._jobs)

    def _job_changed(self, old: Obj | None, new: Obj | None) -> None:
        job = new or old
        assert job
        uid = job["metadata"]["uid"]
        tally = self._tallies.setdefault(uid, _Tally())
        tally.job = new
        if new is None:
            self._delete_pods(tally, list(tally.pods))
            del self._tallies[uid]
        elif old is None:
            tally.status = status = new["status"]
            tally.succeeded = max(tally.succeeded, status.get("succeeded") or 0)
            tally.failed = max(tally.failed, status.get("failed") or 0)
            self._sync(tally)
        elif old["spec"] != new["spec"]:
            self._sync(tally)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if pod.owner is None or pod.owner["kind"] != "Job":
            return
        tally = self._tallies.get(pod.owner["uid"])
        if tally is None:
            if old is not None:
                return
            tally = self._tallies[pod.owner["uid"]] = _Tally()
        if old is None:
            tally.active.add(pod.name)
        if new is None:
            tally.pods.pop(pod.name, None)
        else:
            tally.pods[pod.name] = new
        if pod.name in tally.active and (new is None or pod.finished or pod.terminating):
            self._count_end(tally, pod.name, pod.phase == "Succeeded")
        self._sync_at(tally, self._clock.now() + SYNC_BATCH_SECONDS)

    def _count_end(self, tally: _Tally, name: str, succeeded: bool) -> None:
        tally.active.discard(name)
        if succeeded:
            tally.succeeded, tally.failures_in_a_row = tally.succeeded + 1, 0
        else:
            tally.failed, tally.failures_in_a_row = tally.failed + 1, tally.failures_in_a_row + 1
            tally.last_failure = self._clock.now()

    def _sync_at(self, tally: _Tally, when: float) -> None:
        if tally.timer is None or when < tally.due:
            if tally.timer:
                tally.timer.cancel()
            tally.timer, tally.due = self._clock.call_at(when, self._sync, tally), when

    def _sync(self, tally: _Tally) -> None:
        if tally.timer:
            tally.timer.cancel()
        job, tally.timer = tally.job, None
        if job is None or is_finished({"status": tally.status}):
            return
        spec = job["spec"]
        if tally.failed > spec["backoffLimit"]:
            self._delete_pods(tally, sorted(tally.active))
            self._finish(tally, job, "Failed", "BackoffLimitExceeded", "Job has reached the specified backoff limit")
        elif not tally.active and tally.succeeded >= spec.get("completions", 1):
            self._finish(tally, job, "Complete", "CompletionsReached", "Reached expected number of succeeded pods")
        else:
            self._scale(tally, job)
            self._write_status(tally, job, {})

    def _scale(self, tally: _Tally, job: Obj) -> None:
        spec = job["spec"]
        if "completions" in spec:
            wanted = max(0, min(spec["parallelism"], spec["completions"] - tally.succeeded))
        else:  # a work queue: one success means that no more pods are needed
            wanted = len(tally.active) if tally.succeeded else spec["parallelism"]
        missing = wanted - len(tally.active)
        if missing < 0:
            self._delete_pods(tally, sorted(tally.active)[:-missing])
        elif missing and self._clock.now() + 1e-6 < (backoff_ends := _backoff_ends(tally)):
            self._sync_at(tally, backoff_ends)
        elif missing:
            self._create_pods(tally, job, missing)

    def _create_pods(self, tally: _Tally, job: Obj, count: int) -> None:
        metadata, spec = _pod_metadata(job), job["spec"]["template"]["spec"]
        for _ in range(count):
            name = self._next_name(tally, job)
            tally.active.add(name)
            request = requests.create(PODS, {"metadata": {**metadata, "name": name}, "spec": spec})
            request.quiet = True
            self._context.client.submit(request, partial(self._created, tally, name))

    def _next_name(self, tally: _Tally, job: Obj) -> str:
        """From the seed and the Job alone, so a pod has the same name under every model."""
        while True:
            tally.named += 1
            entropy = stable_hash(f"{self._context.seed}/{key_of(job)}/{tally.named}")
            name = generated_name(f"{job['metadata']['name']}-", entropy)
            if name not in tally.pods and name not in tally.active:
                return name

    def _created(self, tally: _Tally, name: str, reply: Reply) -> None:
        if reply.ok or name in tally.pods or tally.job is None:
            return
        tally.active.discard(name)
        if reply.code != 409:
            message = f"Error creating: {reply.body['message']}"
            self._context.emit_event(tally.job, "Warning", "FailedCreate", message, "job-controller")
        self._sync_at(tally, self._clock.now() + SYNC_BATCH_SECONDS)

    def _delete_pods(self, tally: _Tally, names: list[str]) -> None:
        for name in names:
            if pod := tally.pods.get(name):
                tally.active.discard(name)
                self._context.client.submit(requests.delete(PODS, pod.raw))

    def _finish(self, tally: _Tally, job: Obj, type_: str, reason: str, message: str) -> None:
        now = self._clock.timestamp()
        condition = {"type": type_, "status": "True", "reason": reason, "message": message, "lastTransitionTime": now}
        completion = {"completionTime": now} if type_ == "Complete" else {}
        self._write_status(tally, job, {"conditions": [condition], **completion})
        if (ttl := job["spec"].get("ttlSecondsAfterFinished")) is not None:
            self._clock.call_later(ttl, self._context.client.submit, requests.delete(JOBS, job))

    def _write_status(self, tally: _Tally, job: Obj, more: Obj) -> None:
        status = {
            "startTime": tally.status.get("startTime") or self._clock.timestamp(),
            "active": len(tally.active) or None,
            "ready": sum(pod.phase == "Running" for pod in tally.pods.values()),
            "succeeded": tally.succeeded or None,
            "failed": tally.failed or None,
            **more,
        }
        if status != tally.status:
            tally.status = status
            self._context.client.submit(requests.patch_status(JOBS, job, status))


def is_finished(job: Obj) -> bool:
    return bool(condition_of(job, "Complete") or condition_of(job, "Failed"))


def _backoff_ends(tally: _Tally) -> float:
    if not tally.failures_in_a_row:
        return 0.0
    doublings = min(tally.failures_in_a_row - 1, 10)
    return tally.last_failure + min(INITIAL_BACKOFF_SECONDS * 2.0**doublings, MAX_BACKOFF_SECONDS)


def _pod_metadata(job: Obj) -> Obj:
    owner, spec = job["metadata"], job["spec"]
    template = spec["template"].get("metadata") or {}
    labels = {
        **(template.get("labels") or {}),
        "batch.kubernetes.io/job-name": owner["name"],
        "job-name": owner["name"],
    }
    annotations = dict(template.get("annotations") or {})
    if not {JOB, JOB_SIZE} & {*labels, *annotations}:
        annotations[JOB_SIZE] = str(min(spec["parallelism"], spec.get("completions", spec["parallelism"])))
    return {
        "namespace": owner["namespace"],
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": [controller_reference(job)],
    }
