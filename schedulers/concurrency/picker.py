"""Steers a replica away from the best-scored node, which other replicas are likely to choose too."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from apiserver.model.core.pod import Pod
from apiserver.model.transaction import Fallback
from schedulers.cell import Cell, Mask, Rows
from schedulers.columns import Column
from schedulers.view import spans_pods


class Choice(NamedTuple):
    """The node picked for a pod, how far its score is below the best, and the nodes to try if it is taken."""

    node: str
    score_loss: float
    fallbacks: tuple[Fallback, ...]


@dataclass(slots=True)
class RemedyPicker:
    """The Picker of one turn. It applies `bestOf`, `fallbacks` and the preference for own or freshly seen nodes."""

    cell: Cell
    random: np.random.Generator
    best_of: int
    fallbacks: int
    preferred: list[Mask]  # each outranks the score, and an earlier mask outranks a later one
    choices: dict[str, Choice] = field(default_factory=dict)  # by the pod's UID

    def pick(self, pod: Pod, rows: Rows, scores: Column) -> int:
        tier = np.zeros(len(rows), np.int64)
        for mask in self.preferred:
            tier = tier * 2 + ~mask[rows]
        order = np.lexsort((self.random.random(len(rows)), -scores, tier))
        among = min(self.best_of, int(np.count_nonzero(tier == tier[order[0]])))
        chosen, best = int(order[self.random.integers(among)]), scores.max()
        # The API server checks room alone, and could not tell that a fallback breaks a rule that spans pods.
        wanted = 0 if spans_pods(pod) else self.fallbacks
        others = [index for index in order[: wanted + 1].tolist() if index != chosen][:wanted]
        first, *rest = (Fallback(self.cell.rows[rows[i]].name, float(best - scores[i])) for i in (chosen, *others))
        self.choices[pod.uid] = Choice(first.node, first.score_loss, tuple(rest))
        return int(rows[chosen])
