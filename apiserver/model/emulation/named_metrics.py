"""A scenario's named metrics, and the feed through which autoscalers read them and the pods' use."""

from msgspec import Struct

from apiserver.model.objects import EMPTY, Labels, Obj, controller_of

# A resource to `list` through a Client. The body is {turn, pods: [UID]}.
# The reply has what has changed since that turn.
METRIC_FEED = "feed.metrics.schedlab"
PRICE = "schedlab/price"  # on a Node: what it costs an hour


class Metric(Struct, frozen=True):
    """A named metric: a curve, or a queue that fills at the curve's rate."""

    name: str
    times: tuple[float, ...]
    values: tuple[float, ...]
    is_queue: bool = False
    initial: float = 0.0
    per_pod: float = 0.0  # how much one ready pod drains from the queue a second, or serves of the curve
    served_by: tuple[str, str, str] | None = None  # the serving workload's kind, namespace and name
    served_by_labels: Labels | None = None
    labels: Labels = {}  # an HPA's selector uses these to choose among the series of one name
    outages: tuple[tuple[float, float], ...] = ()  # the start and end of each time in which it cannot be read
    partitions: int = 0  # if it is the lag of a Kafka topic whose partitions are known

    @property
    def series(self) -> str:
        """The metric's name in results, such as `jobs{queue=mail}`."""
        pairs = ",".join(map("=".join, sorted(self.labels.items())))
        return f"{self.name}{{{pairs}}}" if pairs else self.name


def workload_of(pod: Obj) -> tuple[str, str, str]:
    """Return the kind, namespace and name of the pod's workload. A Deployment's ReplicaSets count as one."""
    metadata, owner = pod["metadata"], controller_of(pod)
    namespace = metadata.get("namespace", "default")
    if owner is None:
        return "Pod", namespace, metadata.get("name", "")
    name = owner["name"].removesuffix(f"-{(metadata.get('labels') or EMPTY).get('pod-template-hash')}")
    return "Deployment" if name != owner["name"] else owner["kind"], namespace, name
