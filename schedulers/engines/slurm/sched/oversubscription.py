"""Lets pods run on a node whose CPUs or memory other pods hold, where Slurm shares those or does not count them.

Such a pod gets an annotation before it is bound, by which it holds none of that resource. It loses the annotation
once the node has room for it.
"""

from msgspec.structs import replace

from apiserver.model.core.pod import OVERSUBSCRIBED, oversubscribed
from schedulers.engines.batch import writes
from schedulers.engines.batch.free_resources import Placement
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.batch.session import Session
from schedulers.engines.slurm.select.holdings import Ledger

_SHAREABLE = ("cpu", "memory")


class Oversubscription:
    """Keeps the ledger's record of oversubscribed pods in step with the annotations."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._returning: set[str] = set()  # pods whose annotation has been removed, as the watch has yet to show

    def start(self, session: Session, job: Job, placement: Placement) -> Run:
        """Start the job, and annotate each of its pods that does not fit."""
        free, shared = session.free.copy(), dict[str, list[str]]()
        placed = [
            (pod, row)
            for (_, pods), allocation in zip(job.parts, placement, strict=True)
            for pod, row in zip(pods, allocation.rows.tolist(), strict=True)
        ]
        parts = [part._replace(pods=list(part.pods)) for part in job.parts]
        for pod, row in placed:
            asked = {name: pod.shape.requests[name] for name in _SHAREABLE if name in pod.shape.requests}
            if names := [name for name, amount in asked.items() if free.of(name)[row] < amount]:
                shared[pod.uid] = names
            for name, amount in asked.items():  # the session is about to take all requests, held or not
                (session.free if name in names else free).of(name)[row] += amount if name in names else -amount
            if names != oversubscribed(pod):
                session.proposal.writes.append(writes.oversubscription(pod, names))
        for _, pods in parts:
            for index, pod in enumerate(pods):
                if pod.uid in shared or oversubscribed(pod):
                    note = {OVERSUBSCRIBED: ",".join(shared.get(pod.uid, ()))}
                    pods[index] = replace(pod, annotations={**pod.annotations, **note})
        run = session.start(job, placement, parts)
        if shared:
            self._ledger.oversubscribed[run] = shared
        return run

    def settle(self, session: Session, own: dict[Run, None]) -> None:
        """Make the pods that now have room hold their requests again."""
        cell, free = session.view.cell, session.free
        self._returning = {uid for uid in self._returning if uid in cell.pods and oversubscribed(cell.pods[uid])}
        for seen in map(cell.pods.__getitem__, self._returning):
            for name in oversubscribed(seen):
                free.of(name)[cell.by_name[seen.node].row] -= seen.shape.requests.get(name, 0)
        for run, shared in self._ledger.oversubscribed.items():
            for uid, names in list(shared.items()):
                if not ((pod := run.pods.get(uid)) and (pod.phase != "Running" or oversubscribed(pod))):
                    del shared[uid]
                elif run in own and pod.phase == "Running" and not (run.suspended or run.leaving):
                    row, requests = run.rows[uid], pod.shape.requests
                    if all(free.of(name)[row] >= requests.get(name, 0) for name in names):
                        for name in shared.pop(uid):
                            free.of(name)[row] -= requests.get(name, 0)
                        self._returning.add(uid)
                        session.proposal.writes.append(writes.oversubscription(pod, []))
