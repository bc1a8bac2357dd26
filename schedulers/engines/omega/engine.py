"""Whole jobs, first in, first out; each task goes to a machine drawn from those where it fits."""

from collections import Counter, deque
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from apiserver.model.core.pod import Pod
from apiserver.model.samples import Abandoned
from schedulers.cell import Rows
from schedulers.engine import ConfigSource, Engine, Host
from schedulers.engines.kube.plugins.volumes.storage import has_claims
from schedulers.engines.kube.volumes import Volumes
from schedulers.engines.omega import settings
from schedulers.engines.omega.machines import Candidates, Machines, has_counting_rules
from schedulers.engines.omega.preemption import Priorities, find_victims
from schedulers.jobs import Job, JobBook, is_gang
from schedulers.proposal import Place, Proposal
from schedulers.view import View, is_eligible

RETRY_SECONDS = 1.0
MAX_ATTEMPTS_WITH_NOTHING_PLACED = 100
MAX_ATTEMPTS = 1000


@dataclass(slots=True)
class _Effort:
    attempts: int = 0
    placed_any: bool = False
    hoard: dict[str, Place] = field(default_factory=dict)  # by UID: a gang's room from earlier offers

    @property
    def exhausted(self) -> bool:
        return self.attempts >= (MAX_ATTEMPTS if self.placed_any else MAX_ATTEMPTS_WITH_NOTHING_PLACED)


class OmegaEngine(Engine):
    waits_for_commit = True
    reads_gangs = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._settings: settings.OmegaSettings = self.config or settings.OmegaSettings()
        self._volumes = Volumes(host)
        self._machines = Machines(host.cell, host.random, self._settings.rank, self._volumes)
        self._book = JobBook(self._take_on)
        self._queue: deque[tuple[float, Job]] = deque()
        self._deciding: deque[Job] = deque()
        self._efforts: dict[Job, _Effort] = {}  # jobs in hand; abandoned ones stay, and so stay out

    @classmethod
    def configure(cls, source: ConfigSource) -> settings.OmegaSettings:
        return settings.read_settings(source.config.only(*settings.KEYS))

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self._book.pod_changed(old, new)

    def oldest_work(self) -> float | None:
        queue = self._queue
        while queue and not queue[0][1].waiting:
            del self._efforts[queue.popleft()[1]]
        return queue[0][0] if queue else None

    async def decide(self, view: View) -> Proposal:
        _, job = self._queue.popleft()
        self._deciding.append(job)
        if any(has_claims(pod.shape) for pod in job.waiting.values()):
            await self._volumes.follow()
        effort, assumed = self._efforts[job], view.cell.assumed
        effort.attempts += 1
        hoard = {uid: place for uid, place in effort.hoard.items() if uid in assumed}
        pods = [pod for pod in job.waiting.values() if pod.uid not in hoard]
        proposal = Proposal(view, [job.key], len(pods))
        places, effort.hoard = [*hoard.values(), *self._hold_room(pods, proposal)], {}
        if not is_gang(job):
            proposal.groups = [[place] for place in places]
        elif len(places) == len(job.waiting):
            proposal.groups = [places]
        elif view.serves_whole_queue and not effort.exhausted and _could_ever_fit(job, view):
            # An offer that is let go may not come again.
            effort.hoard = {place.pod.uid: place for place in places}
        else:
            for place in places:
                proposal.release(place)
        return proposal

    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        job = self._deciding.popleft()
        self._volumes.settle(proposal, lost)
        effort, lost_uids = self._efforts[job], {place.pod.uid for place in lost}
        for pod, _ in proposal.placements():
            if pod.uid not in lost_uids:
                job.waiting.pop(pod.uid, None)
                effort.placed_any = True
        if not job.waiting:
            del self._efforts[job]
        elif effort.exhausted:
            self.host.context.client.record(Abandoned(job.key))
        else:
            self.clock.call_later(RETRY_SECONDS, self._enqueue, job)

    def _hold_room(self, pods: list[Pod], proposal: Proposal) -> list[Place]:
        view, places = proposal.view, []
        candidates: Candidates = {}
        doomed: dict[str, Pod] = {}
        hopeless = None  # a shape for which no victims were found
        for pod in pods:
            row = self._machines.choose(pod, view, candidates)
            if row is None and pod.shape is not hopeless and self._may_preempt(pod, view):
                if found := find_victims(pod, view, doomed, self.host.random, self._within_reach(pod, view)):
                    row, proposal.victims[pod.uid] = found
                    doomed.update((victim.uid, victim) for victim in found[1])
                else:
                    hopeless = pod.shape
            if row is not None:
                places.append(proposal.hold(pod, row))
                self._volumes.reserve(places[-1])
        return places

    def _within_reach(self, pod: Pod, view: View) -> Rows:
        rows = np.flatnonzero(view.nodes())
        return rows[np.isin(rows, self._volumes.feasible(pod))] if has_claims(pod.shape) else rows

    def _may_preempt(self, pod: Pod, view: View) -> bool:
        """An offer shows free room only, so under two-level nobody can be preempted."""
        return (
            self._settings.preemption
            and pod.shape.spec.get("preemptionPolicy") != "Never"
            and not (view.serves_whole_queue or has_counting_rules(pod))
            and view.cell.follower(Priorities).any_below(pod.shape.priority)
        )

    def _take_on(self, job: Job) -> None:
        if job not in self._efforts:
            self._efforts[job] = _Effort()
            self._enqueue(job)

    def _enqueue(self, job: Job) -> None:
        self._queue.append((self.clock.now(), job))
        self.host.wake()


def _could_ever_fit(job: Job, view: View) -> bool:
    """Whether the nodes would hold the gang if they were empty. If not, a hoard would only shut others out."""
    cell = view.cell
    for shape, count in Counter(pod.shape for pod in job.waiting.values()).items():
        eligible = cell.per_node(("eligible", shape.node_affinity, shape.tolerations), partial(is_eligible, shape))
        slots = np.min([cell.allocatable(name) // amount for name, amount in shape.requests.items() if amount], axis=0)
        if slots[eligible].sum() < count:
            return False
    return True
