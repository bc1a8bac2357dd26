"""A whole engine: pods in order of arrival, each on the first node that has room."""

from schedulers.engine import Engine, is_waiting
from schedulers.proposal import Proposal


class FirstFit(Engine):
    def __init__(self, host):
        super().__init__(host)
        self.queue = {}  # by UID: when the pod was queued, and the pod
        self.stuck = {}  # those that found no room

    def own_pod_changed(self, old, new):
        if is_waiting(new):
            if new.uid not in self.queue and new.uid not in self.stuck:
                self.enqueue(new)
        elif old:
            self.queue.pop(old.uid, None)
            self.stuck.pop(old.uid, None)

    def placed_pod_changed(self, old, new):
        if new is None:
            self.room_freed()

    def room_freed(self):
        stuck, self.stuck = self.stuck, {}
        for pod in stuck.values():
            self.enqueue(pod)

    def oldest_work(self):
        return next((since for since, _ in self.queue.values()), None)

    async def decide(self, view):
        _, pod = self.queue.pop(next(iter(self.queue)))
        proposal = Proposal(view, jobs=[pod.job], tasks=1)
        for row in view.candidates(pod.shape).nonzero()[0].tolist():
            if view.fits(pod, row):
                proposal.place(pod, row)
                return proposal
        self.stuck[pod.uid] = pod
        return proposal

    def learn(self, proposal, lost):
        for place in lost:
            if place.pod.uid not in self.host.cell.pods:
                self.clock.call_later(1.0, self.enqueue, place.pod)

    def enqueue(self, pod):
        self.queue[pod.uid] = self.clock.now(), pod
        self.host.wake()
