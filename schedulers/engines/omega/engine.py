"""The `omega` engine."""

from collections import Counter, deque
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from apiserver.model.core.pod import Pod
from apiserver.model.samples import Abandoned
from schedulers.cell import Rows
from schedulers.engine import ConfigSource, Engine, Host
from schedulers.engines.kube.claims import Claims
from schedulers.engines.omega import settings
from schedulers.engines.omega.machines import Candidates, Machines, has_counting_rules
from schedulers.engines.omega.preemption import Priorities, find_victims
from schedulers.jobs import Job, JobTracker, has_any_claims, is_gang
from schedulers.proposal import Place, Proposal
from schedulers.view import View, is_eligible

RETRY_SECONDS = 1.0
MAX_ATTEMPTS_WITH_NOTHING_PLACED = 100
MAX_ATTEMPTS = 1000


@dataclass(slots=True)
class _Progress:
    """How far the engine has come with one job."""

    attempts: int = 0
    placed_any: bool = False
    reserved: dict[str, Place] = field(default_factory=dict)  # by UID: a gang's room from earlier offers

    @property
    def exhausted(self) -> bool:
        return self.attempts >= (MAX_ATTEMPTS if self.placed_any else MAX_ATTEMPTS_WITH_NOTHING_PLACED)


class OmegaEngine(Engine):
    """Takes whole jobs, first in, first out. By default a task goes to a random machine where it fits."""

    waits_for_commit = True
    reads_gangs = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._settings: settings.OmegaSettings = self.config or settings.OmegaSettings()
        self._claims = Claims(host)
        self._machines = Machines(host.cell, host.random, self._settings.rank, self._claims)
        self._tracker = JobTracker(self._admit)
        self._queue: deque[tuple[float, Job]] = deque()
        self._deciding: deque[Job] = deque()
        self._progress: dict[Job, _Progress] = {}  # an abandoned job stays here, so it is not queued again

    @classmethod
    def configure(cls, source: ConfigSource) -> settings.OmegaSettings:
        return settings.read_settings(source.config.only(*settings.KEYS))

    @classmethod
    def shares_history(cls, config: object) -> bool:
        return True

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self._tracker.pod_changed(old, new)

    def oldest_work(self) -> float | None:
        queue = self._queue
        while queue and not queue[0][1].waiting:
            del self._progress[queue.popleft()[1]]
        return queue[0][0] if queue else None

    async def decide(self, view: View) -> Proposal:
        _, job = self._queue.popleft()
        self._deciding.append(job)
        if any(has_any_claims(pod) for pod in job.waiting.values() if pod.shape.may_have_claims):
            await self._claims.follow()
        progress, assumed = self._progress[job], view.cell.assumed
        progress.attempts += 1
        reserved = {uid: place for uid, place in progress.reserved.items() if uid in assumed}
        pods = [pod for pod in job.waiting.values() if pod.uid not in reserved]
        proposal = Proposal(view, [job.key], len(pods))
        places, progress.reserved = [*reserved.values(), *self._hold_room(pods, proposal)], {}
        if not is_gang(job):
            proposal.groups = [[place] for place in places]
        elif len(places) == len(job.waiting):
            proposal.groups = [places]
        elif view.serves_whole_queue and not progress.exhausted and _could_ever_fit(job, view):
            # The gang keeps its room, as room that is declined may not be offered again.
            progress.reserved = {place.pod.uid: place for place in places}
        else:
            for place in places:
                proposal.release(place)
        return proposal

    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        job = self._deciding.popleft()
        self._claims.settle(proposal, lost)
        progress, lost_uids = self._progress[job], {place.pod.uid for place in lost}
        for pod, _ in proposal.placements():
            if pod.uid not in lost_uids:
                job.waiting.pop(pod.uid, None)
                progress.placed_any = True
        if not job.waiting:
            del self._progress[job]
        elif progress.exhausted:
            self.host.context.client.record(Abandoned(job.key))
        else:
            self.clock.call_later(RETRY_SECONDS, self._enqueue, job)

    def _hold_room(self, pods: list[Pod], proposal: Proposal) -> list[Place]:
        view, places = proposal.view, []
        candidates: Candidates = {}
        earlier_victims: dict[str, Pod] = {}
        hopeless = None  # a shape for which no victims were found
        for pod in pods:
            row = self._machines.choose(pod, view, candidates)
            if row is None and pod.shape is not hopeless and self._may_preempt(pod, view):
                if found := find_victims(pod, view, earlier_victims, self.host.random, self._reachable_rows(pod, view)):
                    row, proposal.victims[pod.uid] = found
                    earlier_victims.update((victim.uid, victim) for victim in found[1])
                else:
                    hopeless = pod.shape
            if row is not None:
                places.append(proposal.hold(pod, row))
                if pod.shape.may_have_claims:
                    self._claims.reserve(places[-1])
        return places

    def _reachable_rows(self, pod: Pod, view: View) -> Rows:
        rows = np.flatnonzero(view.nodes())
        return rows[np.isin(rows, self._claims.feasible(pod))] if has_any_claims(pod) else rows

    def _may_preempt(self, pod: Pod, view: View) -> bool:
        """Return whether the pod may preempt others. It never may within an offer, which has only free room."""
        return (
            self._settings.preemption
            and pod.shape.spec.get("preemptionPolicy") != "Never"
            and not (view.serves_whole_queue or has_counting_rules(pod))
            and view.cell.follower(Priorities).any_below(pod.shape.priority)
        )

    def _admit(self, job: Job) -> None:
        if job not in self._progress:
            self._progress[job] = _Progress()
            self._enqueue(job)

    def _enqueue(self, job: Job) -> None:
        self._queue.append((self.clock.now(), job))
        self.host.wake()


def _could_ever_fit(job: Job, view: View) -> bool:
    """Return whether the nodes would hold the gang if they were empty. If not, reserving room only blocks others."""
    cell = view.cell
    for shape, count in Counter(pod.shape for pod in job.waiting.values()).items():
        eligible = cell.per_node(("eligible", shape.node_affinity, shape.tolerations), partial(is_eligible, shape))
        slots = np.min([cell.allocatable(name) // amount for name, amount in shape.requests.items() if amount], axis=0)
        if shape.gpu:
            slots = np.minimum(slots, cell.gpus.slots(shape.gpu, cell.gpus.when_empty()))
        if slots[eligible].sum() < count:
            return False
    return True
