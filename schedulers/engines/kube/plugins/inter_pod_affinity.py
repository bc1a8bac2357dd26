"""Required pod anti-affinity, both the pod's own and that of the pods already placed."""

from collections.abc import Iterator

import numpy as np

from apiserver.model.pod import Pod
from schedulers.cell import Mask
from schedulers.view import View


class InterPodAffinity:
    def filter(self, pod: Pod, view: View) -> Iterator[tuple[str, Mask]]:
        census = view.cell.census
        for reason, terms in (
            ("node(s) didn't match pod anti-affinity rules", census.avoided_by(pod)),
            ("node(s) didn't satisfy existing pods anti-affinity rules", census.repelling(pod)),
        ):
            if occupied := list(terms):
                rows = view.cell.rows
                yield reason, np.array([any(info.labels.get(key) in by for key, by in occupied) for info in rows], bool)
