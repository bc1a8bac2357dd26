"""The kinds that the API server serves, one row each."""

from typing import NamedTuple

NAMESPACES = "namespaces"
NODES = "nodes"
PODS = "pods"
EVENTS = "events"
JOBS = "jobs.batch"
LEASES = "leases.coordination.k8s.io"
OFFERS = "offers.schedlab"


class Kind(NamedTuple):
    resource: str  # plural and group, as in jobs.batch
    name: str
    version: str = "v1"
    namespaced: bool = True
    has_status: bool = False
    durable: bool = True  # False: it lives only as long as the server does

    @property
    def plural(self) -> str:
        return self.resource.partition(".")[0]

    @property
    def group(self) -> str:
        return self.resource.partition(".")[2]

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


KINDS = {
    kind.resource: kind
    for kind in (
        Kind(NAMESPACES, "Namespace", namespaced=False, has_status=True),
        Kind(NODES, "Node", namespaced=False, has_status=True),
        Kind(PODS, "Pod", has_status=True),
        Kind(EVENTS, "Event"),
        Kind(JOBS, "Job", has_status=True),
        Kind(LEASES, "Lease"),
        Kind(OFFERS, "Offer", namespaced=False, durable=False),
    )
}


def kind_of(api_version: str, name: str) -> Kind | None:
    return next((k for k in KINDS.values() if k.name == name and k.api_version == api_version), None)


def kind_called(word: str) -> Kind | None:
    """The kind that a person means by `pod`, `Pods` or `jobs.batch`."""
    word = word.lower()
    return next((k for k in KINDS.values() if word in (k.name.lower(), k.plural, k.resource)), None)
