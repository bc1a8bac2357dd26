"""Koordinator's priority classes, which decide whose use counts as that of production."""

from apiserver.model.core.pod import Pod

PROD, MID, BATCH, FREE = "koord-prod", "koord-mid", "koord-batch", "koord-free"

_BY_THOUSANDS = {9: PROD, 7: MID, 5: BATCH, 3: FREE}  # of the pod's priority
_BY_QOS = dict.fromkeys(("SYSTEM", "LSE", "LSR", "LS"), PROD) | {"BE": BATCH}


def priority_class(pod: Pod) -> str:
    """Return the class that the pod's label, its priority or its QoS class gives, as GetPodPriorityClassWithDefault."""
    stated = pod.labels.get("koordinator.sh/priorityClass", _BY_THOUSANDS.get(pod.shape.priority // 1000))
    if stated in (PROD, MID, BATCH, FREE):
        return stated
    if by_qos := _BY_QOS.get(pod.labels.get("koordinator.sh/qosClass", "")):
        return by_qos
    return PROD if "cpu" in pod.shape.requests or "memory" in pod.shape.requests else BATCH
