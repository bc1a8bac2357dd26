"""A cooldown completes the jobs' figures. Means over time stay as they were when `duration` ended."""

from apiserver.model.objects import Obj

_OVER_TIME = ("utilization", "usage", "placement", "fairness", "nodeHours", "cost", "unservedSeconds", "autoscaling")
_OF_A_QUEUE = ("use", "borrowed")


def with_means_of(at_duration: Obj, figures: Obj) -> Obj:
    figures = figures | {name: at_duration[name] for name in _OVER_TIME}
    for name, queue in at_duration.get("queues", {}).items():
        figures["queues"][name] |= {key: queue[key] for key in _OF_A_QUEUE}
    return figures
