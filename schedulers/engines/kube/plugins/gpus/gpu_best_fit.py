"""The score for the node that a pod leaves with the least CPU and GPU."""

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.values.quantity import GPU
from schedulers.engines.kube.api import Column, Cycle, Nodes
from schedulers.engines.kube.plugins.gpus.packing import GpuPacking
from schedulers.engines.kube.plugins.gpus.policies import best_fit_scores

# The largest node of the paper's cluster. In a cluster with larger nodes, their size takes its place.
_MOST_CPU, _MOST_GPU = 128_000, 8 * WHOLE


class GpuBestFit(GpuPacking):
    """Favours the fullest node. It leaves the choice of device to the framework, which takes the fullest that fits."""

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        shape, cell = cycle.shape, cycle.cell
        gpu = shape.gpu
        taken = sum(part.devices * nodes.gpu_shares(part) for part in gpu.parts) if gpu else 0
        return best_fit_scores(
            nodes.free("cpu") - shape.requests.get("cpu", 0),
            nodes.free(GPU) - taken,
            cell.allocatable("cpu").max(initial=_MOST_CPU),
            cell.allocatable(GPU).max(initial=_MOST_GPU),
        )
