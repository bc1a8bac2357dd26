"""The kinds of Kubernetes' API and of schedlab's own, one row each, and the kinds that definitions make."""

from collections.abc import Iterable
from typing import NamedTuple

from apiserver.model.objects import Obj

NAMESPACES = "namespaces"
NODES = "nodes"
PODS = "pods"
EVENTS = "events"
EVENTS_V1 = "events.events.k8s.io"
LIMIT_RANGES = "limitranges"
RESOURCE_QUOTAS = "resourcequotas"
CONFIG_MAPS = "configmaps"
SECRETS = "secrets"
SERVICES = "services"
SERVICE_ACCOUNTS = "serviceaccounts"
VOLUME_CLAIMS = "persistentvolumeclaims"
POD_TEMPLATES = "podtemplates"
REPLICATION_CONTROLLERS = "replicationcontrollers"
DEPLOYMENTS = "deployments.apps"
REPLICA_SETS = "replicasets.apps"
DAEMON_SETS = "daemonsets.apps"
STATEFUL_SETS = "statefulsets.apps"
CONTROLLER_REVISIONS = "controllerrevisions.apps"
JOBS = "jobs.batch"
CRON_JOBS = "cronjobs.batch"
HPAS = "horizontalpodautoscalers.autoscaling"
DISRUPTION_BUDGETS = "poddisruptionbudgets.policy"
PRIORITY_CLASSES = "priorityclasses.scheduling.k8s.io"
RUNTIME_CLASSES = "runtimeclasses.node.k8s.io"
LEASES = "leases.coordination.k8s.io"
MUTATING_WEBHOOKS = "mutatingwebhookconfigurations.admissionregistration.k8s.io"
VALIDATING_WEBHOOKS = "validatingwebhookconfigurations.admissionregistration.k8s.io"
DEFINITIONS = "customresourcedefinitions.apiextensions.k8s.io"
DEVICE_CLASSES = "deviceclasses.resource.k8s.io"
RESOURCE_CLAIMS = "resourceclaims.resource.k8s.io"
RESOURCE_CLAIM_TEMPLATES = "resourceclaimtemplates.resource.k8s.io"
RESOURCE_SLICES = "resourceslices.resource.k8s.io"
OFFERS = "offers.schedlab"
FAULTS = "faults.schedlab"
CLUSTER_SETTINGS = "clustersettings.schedlab"
CHECKPOINTS = "checkpoints.schedlab"


class Kind(NamedTuple):
    """A kind of object, with the names and paths under which it is served."""

    resource: str  # plural and group, as in jobs.batch
    name: str
    version: str = "v1"
    namespaced: bool = True
    subresources: tuple[str, ...] = ()
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    emulated: bool = False  # if False, its objects are stored and have no effect
    durable: bool = True  # if False, its objects last only as long as the server's process
    view_of: str = ""  # the resource whose objects this one shows in another shape
    other_versions: tuple[str, ...] = ()  # served too, with only `apiVersion` changed
    definition: Obj | None = None  # the CustomResourceDefinition that made it

    @property
    def plural(self) -> str:
        return self.resource.partition(".")[0]

    @property
    def singular(self) -> str:
        return str(self.definition["spec"]["names"]["singular"]) if self.definition else self.name.lower()

    @property
    def group(self) -> str:
        return self.resource.partition(".")[2]

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def versions(self) -> tuple[str, ...]:
        return self.version, *self.other_versions

    @property
    def has_status(self) -> bool:
        return "status" in self.subresources

    @property
    def is_bundled(self) -> bool:
        """Whether the kind's definition comes with schedlab. A user's own definition of such a kind is only stored."""
        return self.emulated and self.definition is not None


def _row(
    resource: str, name: str, traits: str = "", short: str = "", subresources: str = "", version: str = "v1"
) -> Kind:
    words = traits.split()
    return Kind(
        resource,
        name,
        version,
        namespaced="cluster" not in words,
        subresources=tuple(subresources.split()),
        short_names=tuple(short.split()),
        categories=tuple(word for word in words if word in ("all", "api-extensions")),
        emulated="emulated" in words,
    )


_ADMISSION, _RBAC = "admissionregistration.k8s.io", "rbac.authorization.k8s.io"
_ROWS = (
    _row(NAMESPACES, "Namespace", "emulated cluster", "ns", "status finalize"),
    _row(NODES, "Node", "emulated cluster", "no", "status"),
    _row(PODS, "Pod", "emulated all", "po", "status binding eviction resize"),
    _row(EVENTS, "Event", "emulated", "ev"),
    _row(LIMIT_RANGES, "LimitRange", "emulated", "limits"),
    _row(RESOURCE_QUOTAS, "ResourceQuota", "emulated", "quota", "status"),
    _row(CONFIG_MAPS, "ConfigMap", "", "cm"),
    _row(SECRETS, "Secret"),
    _row(SERVICES, "Service", "all", "svc", "status"),
    _row(SERVICE_ACCOUNTS, "ServiceAccount", "", "sa"),
    _row("endpoints", "Endpoints", "", "ep"),
    _row("persistentvolumes", "PersistentVolume", "emulated cluster", "pv", "status"),
    _row(VOLUME_CLAIMS, "PersistentVolumeClaim", "emulated", "pvc", "status"),
    _row(POD_TEMPLATES, "PodTemplate", "emulated"),
    _row(REPLICATION_CONTROLLERS, "ReplicationController", "emulated all", "rc", "status scale"),
    _row(DEPLOYMENTS, "Deployment", "emulated all", "deploy", "status scale"),
    _row(REPLICA_SETS, "ReplicaSet", "emulated all", "rs", "status scale"),
    _row(DAEMON_SETS, "DaemonSet", "emulated all", "ds", "status"),
    _row(STATEFUL_SETS, "StatefulSet", "emulated all", "sts", "status scale"),
    _row(CONTROLLER_REVISIONS, "ControllerRevision"),
    _row(EVENTS_V1, "Event", "emulated", "ev")._replace(view_of=EVENTS),
    _row(HPAS, "HorizontalPodAutoscaler", "emulated all", "hpa", "status", "v2")._replace(other_versions=("v1",)),
    _row(JOBS, "Job", "emulated all", "", "status"),
    _row(CRON_JOBS, "CronJob", "emulated all", "cj", "status"),
    _row("ingresses.networking.k8s.io", "Ingress", "", "ing", "status"),
    _row("ingressclasses.networking.k8s.io", "IngressClass", "cluster"),
    _row("networkpolicies.networking.k8s.io", "NetworkPolicy", "", "netpol"),
    _row(DISRUPTION_BUDGETS, "PodDisruptionBudget", "emulated", "pdb", "status"),
    _row(f"clusterroles.{_RBAC}", "ClusterRole", "cluster"),
    _row(f"clusterrolebindings.{_RBAC}", "ClusterRoleBinding", "cluster"),
    _row(f"roles.{_RBAC}", "Role"),
    _row(f"rolebindings.{_RBAC}", "RoleBinding"),
    _row("csidrivers.storage.k8s.io", "CSIDriver", "emulated cluster"),
    _row("csinodes.storage.k8s.io", "CSINode", "emulated cluster"),
    _row("csistoragecapacities.storage.k8s.io", "CSIStorageCapacity", "emulated"),
    _row("storageclasses.storage.k8s.io", "StorageClass", "emulated cluster", "sc"),
    _row("volumeattachments.storage.k8s.io", "VolumeAttachment", "emulated cluster", "", "status"),
    _row("volumeattributesclasses.storage.k8s.io", "VolumeAttributesClass", "cluster", "vac"),
    _row(MUTATING_WEBHOOKS, "MutatingWebhookConfiguration", "emulated cluster api-extensions"),
    _row(VALIDATING_WEBHOOKS, "ValidatingWebhookConfiguration", "emulated cluster api-extensions"),
    _row(f"validatingadmissionpolicies.{_ADMISSION}", "ValidatingAdmissionPolicy", "cluster api-extensions"),
    _row(
        f"validatingadmissionpolicybindings.{_ADMISSION}", "ValidatingAdmissionPolicyBinding", "cluster api-extensions"
    ),
    _row(DEFINITIONS, "CustomResourceDefinition", "emulated cluster api-extensions", "crd crds", "status"),
    _row("apiservices.apiregistration.k8s.io", "APIService", "cluster api-extensions", "", "status"),
    _row(PRIORITY_CLASSES, "PriorityClass", "emulated cluster", "pc"),
    _row(LEASES, "Lease", "emulated"),
    _row(RUNTIME_CLASSES, "RuntimeClass", "emulated cluster"),
    _row("endpointslices.discovery.k8s.io", "EndpointSlice"),
    _row(DEVICE_CLASSES, "DeviceClass", "emulated cluster"),
    _row(RESOURCE_CLAIMS, "ResourceClaim", "emulated", "", "status"),
    _row(RESOURCE_CLAIM_TEMPLATES, "ResourceClaimTemplate", "emulated"),
    _row(RESOURCE_SLICES, "ResourceSlice", "emulated cluster"),
    _row("flowschemas.flowcontrol.apiserver.k8s.io", "FlowSchema", "cluster", "", "status"),
    _row("prioritylevelconfigurations.flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration", "cluster"),
    _row(OFFERS, "Offer", "emulated cluster")._replace(durable=False),
    _row(FAULTS, "Fault", "emulated cluster", "", "status"),
    _row(CLUSTER_SETTINGS, "ClusterSettings", "emulated cluster"),
    _row(CHECKPOINTS, "Checkpoint", "emulated cluster"),
)

Kinds = dict[str, Kind]  # by resource

KINDS: Kinds = {kind.resource: kind for kind in _ROWS}
NOT_DURABLE = frozenset(resource for resource, kind in KINDS.items() if not kind.durable)


def is_durable(resource: str) -> bool:
    return resource not in NOT_DURABLE


def kind_of(api_version: str, name: str, kinds: Kinds = KINDS) -> Kind | None:
    group, _, version = api_version.rpartition("/")
    return next((k for k in kinds.values() if k.name == name and k.group == group and version in k.versions), None)


def kind_called(word: str, kinds: Kinds) -> Kind | None:
    """Return the kind that a person means by `pod`, `Pods`, `deploy` or `jobs.batch`. An alpha API comes last."""
    found = (k for k in kinds.values() if word.lower() in (k.singular, k.plural, k.resource, *k.short_names))
    return min(found, key=lambda kind: "alpha" in kind.version, default=None)


def defined_kind(definition: Obj) -> Kind:
    """Return the kind of a valid CustomResourceDefinition. Its objects are kept in the storage version."""
    spec = definition["spec"]
    names = spec["names"]
    served = [each for each in spec["versions"] if each.get("served")] or spec["versions"]
    main = next((each for each in served if each.get("storage")), served[0])
    return Kind(
        f"{names['plural']}.{spec['group']}",
        names["kind"],
        main["name"],
        namespaced=spec["scope"] == "Namespaced",
        subresources=tuple(name for name in ("status", "scale") if name in (main.get("subresources") or ())),
        short_names=tuple(names.get("shortNames") or ()),
        categories=tuple(names.get("categories") or ()),
        other_versions=tuple(each["name"] for each in served if each is not main),
        definition=definition,
    )


def bundled_kind(definition: Obj) -> Kind:
    """Return the kind of a definition that comes with schedlab or an add-on, and so is always served."""
    return defined_kind(definition)._replace(emulated=True)


def bundled_kinds(definitions: Iterable[Obj]) -> Kinds:
    return {each["metadata"]["name"]: bundled_kind(each) for each in definitions}
