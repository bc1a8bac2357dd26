"""The names of the causes for which a GPU is idle, and the names by which GPUs are known."""

# Each cause with its label. A GPU that gets past one of these checks for any waiting pod goes on to the next.
CAUSES = {
    "model": "the wrong model",
    "closedNode": "a cordoned or tainted node",
    "remainder": "too small a remainder",
    "cpuOrMemory": "no CPU or memory beside them",
    "quota": "a quota",
    "gang": "a gang's hold",
    "scheduler": "the scheduler, though a pod fits",
}


def is_gpu_name(name: str) -> bool:
    """Return whether a driver or a DeviceClass is for GPUs, as `gpu.nvidia.com` is. No field of the API tells."""
    return "gpu" in name.lower()
