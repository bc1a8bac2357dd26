"""Host ports."""

from collections.abc import Iterator

import numpy as np

from apiserver.model.fit import NODE_PORTS_REASON
from apiserver.model.pod import Pod
from schedulers.cell import Mask
from schedulers.view import View


class NodePorts:
    def filter(self, pod: Pod, view: View) -> Iterator[tuple[str, Mask]]:
        if ports := pod.shape.ports:
            yield NODE_PORTS_REASON, np.array([not info.load.has_ports_for(ports) for info in view.cell.rows], bool)
