"""Sparrow's sampling as a concurrency model (Ousterhout et al., SOSP 2013). Try `schedlab run examples/sparrow.yaml`.

Each replica works alone. For a job of m waiting tasks it probes `probeRatio` * m random nodes, and puts each task on
the probed node with the fewest pods. Replicas seldom probe the same nodes, so they seldom conflict.

What differs from the paper:
- Nodes have no queues, so there is no late binding, and no priority or fair sharing at a node. The API server refuses
  a task that does not fit, and its scheduler tries again.
- A task that fits none of its sample cannot queue there, so it probes further nodes at once, until one has room.
- A probe reads the replica's watch cache. It sends no message and takes no time.
"""

from schedulers.model import (
    CellFeed,
    Column,
    ConcurrencyModel,
    Context,
    Field,
    Pod,
    Replica,
    ReplicaPolicy,
    Rows,
    Traits,
    View,
    Warn,
    is_waiting,
)


class Sparrow(ConcurrencyModel):
    """Settings: `probeRatio`, the probes for each task, and `batch`, whether a job's tasks pool their probes."""

    name = "sparrow"
    traits = Traits(checks_bindings=True)

    @classmethod
    def configure(cls, config: Field, warn: Warn) -> dict[str, int]:
        config.only("probeRatio", "batch")
        return {"probeRatio": config["probeRatio"].integer(2, least=1), "batch": config["batch"].flag(True)}

    def policy(self, context: Context, replica: Replica, feed: CellFeed) -> ReplicaPolicy:
        return Sampling(context, replica, feed)


class Sampling(ReplicaPolicy):
    """Lets the engine find the feasible nodes, and then picks among those of a random sample."""

    follows_own_pods = True

    def __init__(self, context: Context, replica: Replica, feed: CellFeed) -> None:
        super().__init__(context, replica, feed)
        self._random = context.random(f"sparrow/{replica.name}")
        self._unsampled: dict[str, set[str]] = {}  # by job: the UIDs of the waiting tasks that have no sample yet
        self._samples: dict[str, list[int]] = {}  # by a task's UID: the rows that were probed for it

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old:
            self._samples.pop(old.uid, None)
            self._unsampled.get(old.job, set()).discard(old.uid)
            if not self._unsampled.get(old.job):
                self._unsampled.pop(old.job, None)
        if new and is_waiting(new) and self.config["batch"]:
            self._unsampled.setdefault(new.job, set()).add(new.uid)

    def view(self) -> View:
        view = super().view()
        view.picker = self
        return view

    def pick(self, pod: Pod, rows: Rows, scores: Column) -> int:
        """Return the probed row with the fewest pods. The engine's scores break ties."""
        score_of = dict(zip(rows.tolist(), scores.tolist(), strict=True))
        # As in the paper, probes go only to nodes that meet the task's constraints, but such a node may be full.
        eligible = self.view().eligible(pod.shape)
        eligible[rows] = True
        nodes, ratio = eligible.nonzero()[0].tolist(), self.config["probeRatio"]
        if pod.uid not in self._samples:
            tasks = self._unsampled.pop(pod.job, set()) | {pod.uid}
            self._samples |= dict.fromkeys(tasks, self._probe(pod, nodes, ratio * len(tasks)))
        probed = self._samples.pop(pod.uid)
        while not (usable := [row for row in probed if row in score_of]):
            nodes = sorted(set(nodes) - set(probed))
            probed = self._probe(pod, nodes, ratio)
        return min(usable, key=lambda row: (len(self.cell.rows[row].pods), -score_of[row]))

    def _probe(self, pod: Pod, nodes: list[int], count: int) -> list[int]:
        probed = self._random.sample(nodes, min(count, len(nodes)))
        self.context.log("probed %s for %s", [self.cell.rows[row].name for row in probed], pod.key)
        return probed
