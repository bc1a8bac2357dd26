"""Decides which kinds to read: those that scheduling depends on, where the cluster serves them."""

from apiserver.model import kinds
from apiserver.model.kinds import Kind, Kinds
from apiserver.model.objects import Obj
from apiserver.model.use import POD_METRICS
from emulator.runtime.upstream.api.reader import ClusterReader, ReadError, group_path

METRICS = Kind(POD_METRICS, "PodMetrics", "v1beta1")

# These are emulated, but do not describe what is to be scheduled. A webhook would also be called at its real address.
_LEFT_OUT = (
    *(kinds.EVENTS, kinds.EVENTS_V1, kinds.LEASES, kinds.DEFINITIONS),
    *(kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS, kinds.SECRETS, kinds.CONFIG_MAPS),
)
# These are read even if they are only stored, as schedulers or controllers look at them.
_LOOKED_AT = (kinds.SERVICES, kinds.CONTROLLER_REVISIONS, kinds.CRON_JOBS)
_OWN_GROUP = "schedlab"


def scheduling_kinds(installed: Kinds) -> list[Kind]:
    """Return the kinds to read. Pods come after their owners, and are followed only by their metrics."""
    wanted = [
        kind
        for kind in installed.values()
        if (kind.emulated or kind.resource in _LOOKED_AT)
        and kind.resource not in _LEFT_OUT
        and kind.group != _OWN_GROUP
    ]
    return [*sorted(wanted, key=lambda kind: kind.resource == kinds.PODS), METRICS]


class Discovery:
    """What one cluster serves. Its methods raise ReadError."""

    def __init__(self, reader: ClusterReader) -> None:
        self._reader = reader
        self._versions: dict[str, list[str]] = {"": ["v1"]}  # by group
        self._resources: dict[str, dict[str, Obj]] = {}  # by apiVersion and plural

    async def start(self) -> None:
        document = await self._reader.get("/apis")
        if document.get("kind") != "APIGroupList":
            raise ReadError(502, "the answer is not from a Kubernetes API server")
        for group in document.get("groups") or ():
            self._versions[group["name"]] = [each["version"] for each in group["versions"]]

    async def served(self, kind: Kind) -> Kind | None:
        """Return the kind in a version that both sides serve, or None if the cluster does not have it."""
        theirs = self._versions.get(kind.group, [])
        for version in (each for each in kind.versions if each in theirs):
            found = Kind(kind.resource, kind.name, version, kind.namespaced)
            if kind.plural in await self._resources_in(found.api_version):
                return found
        for version in theirs:
            if kind.plural in await self._resources_in(kind._replace(version=version).api_version):
                raise ReadError(404, f"the cluster serves {version}, and schedlab reads {' or '.join(kind.versions)}")
        return None

    async def custom_kind(self, group: str, name: str) -> Kind | None:
        """Return the kind that an owner reference names, or None if the cluster does not have it."""
        for version in self._versions.get(group, ()):
            resources = await self._resources_in(f"{group}/{version}")
            for plural, each in resources.items():
                if each["kind"] == name and "/" not in plural and "list" in each["verbs"]:
                    scale = ("scale",) if f"{plural}/scale" in resources else ()
                    return Kind(f"{plural}.{group}", name, version, each["namespaced"], scale)
        return None

    async def _resources_in(self, api_version: str) -> dict[str, Obj]:
        if api_version not in self._resources:
            document = await self._reader.get(group_path(api_version))
            self._resources[api_version] = {each["name"]: each for each in document.get("resources") or ()}
        return self._resources[api_version]
