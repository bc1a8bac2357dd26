"""The Job controller: it runs a Job's pods, and replaces failed pods after a backoff.

Every generated pod passes through this controller, so it keeps a running tally and never waits for a reply.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import WORKLOAD, Pod
from apiserver.model.kinds import JOBS, PODS
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.requests import Reply, Request
from apiserver.model.values.randomness import generated_name, stable_hash
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.limits import EVENT_BURST, limited_client, without_limit
from emulator.controllers.base.reconciler import is_deleted
from emulator.controllers.base.retries import Resender, Retries, send_once
from emulator.controllers.base.work_queue import WorkQueue
from emulator.controllers.workloads.job import pods as job_pods
from emulator.controllers.workloads.job.status import status_of
from emulator.controllers.workloads.job.sync import JobSync
from emulator.controllers.workloads.job.tally import DISMISSED, REMOVED_PODS, Tally, replaces_only_when_stopped
from emulator.controllers.workloads.pod_owner import BURST_REPLICAS
from emulator.controllers.workloads.scale_down import least_valuable_first

SYNC_BATCH_SECONDS = 1.0  # upstream gathers a Job's pod events for this long
FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 60.0
CONCURRENT_JOB_SYNCS = 5
CONTROLLER_NAME = "kubernetes.io/job-controller"

_SOURCE = "job-controller"
_ROUNDING = 1e-3  # a Unix time in a float is coarser than the clock


class JobController:
    """Syncs Jobs. Under a rate limit, a Job waits for a worker, and a JobSync sends the Job's requests."""

    def __init__(self, context: Context, caches: Caches, ttl_context: Context) -> None:
        """`ttl_context` is the context of the TTL-after-finished controller, whose work this class does too."""
        self._limited = limited_client(context)
        context = without_limit(context)
        self._context, self._clock, self._client = context, context.clock, context.client
        self._queue: WorkQueue[Tally] = WorkQueue(self._clock, CONCURRENT_JOB_SYNCS, self._work)
        self._syncs: dict[Tally, JobSync] = {}  # the syncs under way
        self._ttl_context, self._ttl_resender = ttl_context, Resender(ttl_context, caches)
        self._tallies: dict[str, Tally] = {}  # by the Job's UID
        self._early: dict[str, dict[str, Pod]] = defaultdict(dict)  # by the Job's UID: pods seen before their Job
        self._retries = Retries(self._clock, caches, self._retry, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        self._resender = Resender(context, caches)
        caches.watch(JOBS, self._job_changed)
        caches.watch_pods_of("Job", self._pod_changed)
        caches.relist_handlers.append(self._pods_relisted)

    def _job_changed(self, old: Obj | None, new: Obj | None) -> None:
        job = new or old
        assert job
        uid = job["metadata"]["uid"]
        if job["spec"].get("managedBy", CONTROLLER_NAME) != CONTROLLER_NAME:
            return
        if new is None:
            self._forget(self._tallies.pop(uid))
        elif old is None:
            tally = self._tallies[uid] = Tally(new, list(self._early.pop(uid, EMPTY).values()), self._clock.unix_time())
            tally.is_limited = self._limited is not None and not self._limited.is_exempt(new)
            tally.create_events_left = 0 if _is_generated(new) else max(0, EVENT_BURST - tally.names_generated)
            self._sync(tally)
        else:
            self._tallies[uid].job = new
            if new["spec"]["suspend"] and "startTime" in old["status"] and "startTime" not in new["status"]:
                self._tallies[uid].started = None  # a queue has cleared startTime in order to change the template
            if old["spec"] is not new["spec"] and old["spec"] != new["spec"]:
                self._sync(self._tallies[uid])

    def _forget(self, tally: Tally) -> None:
        if tally.timer:
            tally.timer.cancel()
        self._retries.forget(tally.uid)
        if self._limited and tally.is_limited and tally.finished is None:  # upstream removes its pods' finalizers
            self._limited.bucket.spend_in_background(len(tally.active) + tally.uncounted)
        if sync := self._syncs.get(tally):
            sync.is_abandoned = True

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod and pod.owner
        uid = pod.owner["uid"]
        if tally := self._tallies.get(uid):
            tally.observe(old, new, self._clock.unix_time)
            if tally.finished is None:
                now = self._clock.now()
                delay = tally.resync_due - now if tally.resync_due > now else SYNC_BATCH_SECONDS
                if tally.timer is None or now + delay < tally.due:  # as a rule, an earlier pod has set the timer
                    self._sync_in(tally, delay)
        elif new is not None:
            self._early[uid][pod.name] = new
        elif waiting := self._early.get(uid):
            waiting.pop(pod.name, None)
            if not waiting:
                del self._early[uid]

    def _pods_relisted(self) -> None:
        """Forget the created pods that a new list lacks: they came and went while the watch was broken."""
        for tally in self._tallies.values():
            for name in [name for name, confirmed in tally.unobserved.items() if confirmed]:
                del tally.unobserved[name], tally.active[name]
                self._sync_in(tally, SYNC_BATCH_SECONDS)

    def _retry(self, uid: str) -> None:
        self._sync(self._tallies[uid])

    def _sync_in(self, tally: Tally, delay: float) -> None:
        due = self._clock.now() + delay
        if tally.timer is None or due < tally.due:
            if tally.timer:
                tally.timer.cancel()
            tally.timer, tally.due = self._clock.call_at(due, self._sync, tally), due

    def _sync(self, tally: Tally) -> None:
        if tally.timer:
            tally.timer.cancel()
        tally.timer = None
        if is_deleted(tally.job) or (tally.finished is not None and tally in self._syncs):
            return
        if tally.finished is None and tally.is_limited:
            self._queue.add(tally)
            return
        if tally.finished is None:
            self._advance(tally, now := self._clock.unix_time())
            self._write(tally, now)
        self._expire(tally)

    def _work(self, tally: Tally, since: float) -> None:
        if tally.finished is not None or tally.uid not in self._tallies or is_deleted(tally.job):
            self._queue.done(tally)
            return
        assert self._limited
        sync = self._syncs[tally] = JobSync(self._limited, self._resender, tally, since, self._created)
        self._advance(tally, now := self._clock.unix_time())
        sync.status = status_of(tally, now)
        sync.run(self._sync_done)

    def _sync_done(self, tally: Tally) -> None:
        sync = self._syncs.pop(tally)
        if not sync.is_abandoned:
            self._conclude(tally, sync)
        self._queue.done(tally)

    def _conclude(self, tally: Tally, sync: JobSync) -> None:
        if sync.is_refused:
            self._retries.failed(tally.uid, sync.since)
        elif sync.creations:
            self._retries.forget(tally.uid)
        # The pods that a generated Job has just created cause another sync, whose status write covers this sync too.
        is_routine = sync.creations and _is_generated(tally.job) and "conditions" not in sync.status
        if sync.is_refused or not is_routine:
            self._store(tally, sync.status | {"startTime": None} if tally.started is None else sync.status)
        else:
            self._client.count_unsent(1)
        if tally.finished is not None:
            self._expire(tally)
        elif tally.uncounted or (sync.has_flushed and sync.was_held):
            self._sync_in(tally, SYNC_BATCH_SECONDS)
        elif sync.has_flushed:  # the write causes another sync, which has work only if a pod changes first
            tally.resync_due = self._clock.now() + SYNC_BATCH_SECONDS

    def _expire(self, tally: Tally) -> None:
        if tally.finished is not None and (ttl := tally.job["spec"].get("ttlSecondsAfterFinished")) is not None:
            if (left := tally.finished + ttl - self._clock.unix_time()) > _ROUNDING:
                self._sync_in(tally, left)
                return
            if tally.timer:
                tally.timer.cancel()
                tally.timer = None
            deletion = requests.delete(JOBS, tally.job)
            self._ttl_context.log("deleting job %s/%s, whose TTL has expired", deletion.namespace, deletion.name)
            self._ttl_resender.send(deletion)

    def _advance(self, tally: Tally, now: float) -> None:
        job = tally.job
        suspended = bool(job["spec"].get("suspend"))
        was_suspended = "conditions" in tally.status and holds({"status": tally.status}, "Suspended")
        if not suspended and (was_suspended or tally.started is None):
            tally.started = now
        if suspended != was_suspended and not tally.verdict:
            self._event(tally, *(("Suspended", "Job suspended") if suspended else ("Resumed", "Job resumed")))
        tally.verdict = tally.verdict or tally.evaluate(now)
        if tally.verdict:
            self._finish(tally, now)
        else:
            self._scale(tally, now)
            if (deadline := tally.deadline()) is not None:
                self._sync_in(tally, deadline - now)

    def _finish(self, tally: Tally, now: float) -> None:
        assert tally.verdict
        stopped = self._delete_pods(tally, list(tally.active))
        if not tally.verdict.succeeded:
            tally.failed += stopped
        if tally.active or tally.terminating:
            return
        tally.finished = now
        if not tally.verdict.succeeded:
            self._event(tally, tally.verdict.reason, tally.verdict.message, "Warning")
        else:
            self._event(tally, "Completed", "Job completed", is_sent=not _is_generated(tally.job))

    def _scale(self, tally: Tally, now: float) -> None:
        spec = tally.job["spec"]
        if spec.get("suspend"):
            wanted = 0
        elif "completions" in spec:
            wanted = max(0, min(spec["parallelism"], spec["completions"] - tally.completed()))
        else:  # a work queue: one success means that no more pods are needed
            wanted = len(tally.active) if tally.succeeded else spec["parallelism"]
        if tally.indexes:
            self._delete_pods(tally, _surplus_indexed_pods(tally))
        missing = wanted - len(tally.active)
        if missing < 0:
            observed = [tally.pods[name] for name in tally.active if name in tally.pods]
            self._delete_pods(tally, [pod.name for pod in least_valuable_first(observed, (), now)[:-missing]])
        elif replaces_only_when_stopped(spec):
            missing -= sum(name not in tally.active for name in tally.terminating)
        if missing > 0 and tally.backoff.ends - now > _ROUNDING:
            self._sync_in(tally, tally.backoff.ends - now)
        elif missing > 0 and not (tally.batch_size and tally.unanswered):
            if missing > BURST_REPLICAS and not tally.is_limited:
                tally.batch_size = tally.batch_size or BURST_REPLICAS
            count = min(missing, tally.batch_size or BURST_REPLICAS)
            self._create_pods(
                tally, self._next_indexes(tally, missing, now)[:count] if tally.indexes else [None] * count
            )

    def _next_indexes(self, tally: Tally, slots: int, now: float) -> list[int | None]:
        """Return the lowest open indexes for the free slots. An index that waits out its backoff keeps its slot."""
        assert tally.indexes
        chosen: list[int | None] = []
        taken = set(tally.active.values())
        pending = (index for index in tally.indexes.open(tally.job["spec"]["completions"]) if index not in taken)
        for index in islice(pending, min(slots, BURST_REPLICAS)):
            if (backoff := tally.indexes.backoffs.get(index)) and backoff.ends - now > _ROUNDING:
                self._sync_in(tally, backoff.ends - now)
            else:
                chosen.append(index)
        return chosen

    def _create_pods(self, tally: Tally, indexes: list[int | None]) -> None:
        job, tally.refused, sync = tally.job, False, self._syncs.get(tally)
        metadata, spec = job_pods.shared_metadata(job), job["spec"]["template"]["spec"]
        for index, name in self._named(tally, indexes):
            tally.active[name], tally.unobserved[name] = index, False
            pod = {"metadata": {**metadata, "name": name}, "spec": spec}
            if index is not None:
                pod = job_pods.with_index(pod, job["metadata"]["name"], index)
            if sync:
                sync.creations.append(pod)
            else:
                tally.unanswered += 1
                request = Request("create", PODS, metadata["namespace"], "", pod, quiet=True)
                self._client.submit(request, partial(self._created_without_limit, tally, name))

    def _named(self, tally: Tally, indexes: list[int | None]) -> Iterator[tuple[int | None, str]]:
        """Give each index a pod name that depends on the seed and the Job alone, and so not on the model."""
        job_name, seed = tally.job["metadata"]["name"], f"{self._context.seed}/{key_of(tally.job)}"
        for index in indexes:
            suffix = "-" if index is None else f"-{index}-"
            prefix, name = job_name[: 58 - len(suffix)] + suffix, ""
            while not name or name in tally.pods or name in tally.active:
                tally.names_generated += 1
                name = generated_name(prefix, stable_hash(f"{seed}/{tally.names_generated}"))
            yield index, name

    def _created(self, tally: Tally, name: str, reply: Reply) -> None:
        if reply.code >= 300:
            self._refused(tally, name, reply)
            return
        self._context.log("created pod %s/%s", tally.job["metadata"]["namespace"], name)
        if name in tally.unobserved:
            tally.unobserved[name] = True
        if tally.create_events_left:
            tally.create_events_left -= 1
            self._context.emit_event(tally.job, "Normal", "SuccessfulCreate", f"Created pod: {name}", _SOURCE)

    def _created_without_limit(self, tally: Tally, name: str, reply: Reply) -> None:
        """Handle the reply to a creation. After a refusal, pods are created in batches of 1, 2, 4 and so on."""
        tally.unanswered -= 1
        if (uid := tally.uid) not in self._tallies:
            return
        self._created(tally, name, reply)
        if tally.batch_size and not tally.unanswered:
            if tally.refused:
                self._retries.failed(uid)
                self._write(tally, self._clock.unix_time())
            else:
                tally.batch_size = min(2 * tally.batch_size, BURST_REPLICAS)
                self._retries.forget(uid)
                self._sync_in(tally, 0.0)

    def _refused(self, tally: Tally, name: str, reply: Reply) -> None:
        if tally.unobserved.pop(name, None) is not None:
            del tally.active[name]
        if reply.code == 409:  # the name is taken, perhaps by an earlier copy of this very request
            self._sync_in(tally, SYNC_BATCH_SECONDS)
        elif not tally.refused:
            tally.refused, tally.batch_size = True, None if tally.is_limited else 1
            message = f"Error creating: {reply.body['message']}"
            self._context.emit_event(tally.job, "Warning", "FailedCreate", message, _SOURCE)

    def _delete_pods(self, tally: Tally, names: list[str]) -> int:
        """Delete pods without counting them as failures, and return how many were deleted.

        A pod that the watch has not shown yet is left for the sync that its arrival causes.
        """
        observed = [tally.pods[name] for name in names if name in tally.pods]
        is_failing = tally.verdict and not tally.verdict.succeeded
        sync = self._syncs.get(tally)
        mark = sync.marks.append if sync else partial(send_once, self._client)
        delete = sync.deletions.append if sync else self._resender.send
        for pod in observed:
            if pod.node and not is_failing:  # the pod may be slow to stop, and the controller may restart meanwhile
                mark(requests.patch(PODS, pod.raw, {"metadata": {"annotations": {DISMISSED: ""}}}))
            del tally.active[pod.name]
            tally.ready.discard(pod.name)
            tally.terminating.add(pod.name)
            self._context.log("deleting pod %s", pod.key)
            delete(requests.delete(PODS, pod.raw))
        return len(observed)

    def _write(self, tally: Tally, now: float) -> None:
        if tally.unanswered and not tally.batch_size and _is_generated(tally.job):
            return  # the pods that were just requested cause the next sync within a second
        self._store(tally, status_of(tally, now))

    def _store(self, tally: Tally, status: Obj) -> None:
        job = tally.job
        if any(tally.removed) and tally.finished is None:
            note = {REMOVED_PODS: ",".join(map(str, tally.removed))}
            if not note.items() <= (job["metadata"].get("annotations") or EMPTY).items():
                send_once(self._client, requests.patch(JOBS, job, {"metadata": {"annotations": note}}))
        if status != tally.status:
            tally.status = status
            send_once(self._client, requests.patch_status(JOBS, job, status))

    def _event(self, tally: Tally, reason: str, message: str, type_: str = "Normal", is_sent: bool = True) -> None:
        if self._limited and tally.is_limited:
            self._limited.spend_on_event(tally.uid, is_sent)
        if is_sent:
            self._context.emit_event(tally.job, type_, reason, message, _SOURCE)


def _is_generated(job: Obj) -> bool:
    """Return whether a scenario's workload generated the Job.

    Such Jobs get no routine events, which would double the writes of a run.
    """
    return WORKLOAD in (job["metadata"].get("labels") or EMPTY)


def _surplus_indexed_pods(tally: Tally) -> list[str]:
    """Return the active pods whose index is out of range, has succeeded or belongs to another pod."""
    assert tally.indexes
    surplus, taken = [], set()
    for name, index in tally.active.items():
        if (
            index is None
            or index >= tally.job["spec"]["completions"]
            or index in taken
            or index in tally.indexes.succeeded
        ):
            surplus.append(name)
        taken.add(index)
    return surplus
