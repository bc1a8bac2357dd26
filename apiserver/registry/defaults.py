"""Fills in upstream's defaults, by message type, and puts quantities in their canonical form."""

import base64
from collections.abc import Callable
from functools import cache
from typing import Any

from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.encoding import cached_by_value
from apiserver.model.errors import too_large
from apiserver.model.objects import EMPTY, Obj, with_metadata
from apiserver.model.schema.api_types import LIST, MAP, element_of, is_message, members
from apiserver.model.values.quantity import canonical_quantity

DEFAULT_BACKOFF_LIMIT = 6
DEFAULT_GRACE_SECONDS = 30
PREEMPT_LOWER_PRIORITY = "PreemptLowerPriority"
MAX_POD_SPEC_ITEMS = 1000  # in one list, such as the containers: checking more would hold up every other write
POD_SPEC = "core/v1.PodSpec"

_FILE_MODE = {"defaultMode": 0o644}
_CONDITION = {"type": "", "status": ""}
_CONTAINER = {
    "resources": {},
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}
_WEBHOOK = {
    "failurePolicy": "Fail",
    "matchPolicy": "Equivalent",
    "namespaceSelector": {},
    "objectSelector": {},
    "timeoutSeconds": 10,
}
_SPEC_AND_STATUS: Obj = {"spec": {}, "status": {}}

# The zero values here are what Go makes of a field that is left out. Code that reads objects relies on them.
_VALUES: dict[str, Obj] = {
    "core/v1.Pod": {"spec": {}},
    "core/v1.PodTemplateSpec": {"metadata": {}, "spec": {}},
    POD_SPEC: {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": DEFAULT_SCHEDULER,
        "securityContext": {},
        "terminationGracePeriodSeconds": DEFAULT_GRACE_SECONDS,
    },
    "core/v1.Container": _CONTAINER,
    "core/v1.ContainerPort": {"protocol": "TCP"},
    "core/v1.Probe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
    "core/v1.HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "core/v1.GRPCAction": {"service": ""},
    "core/v1.SleepAction": {"seconds": 0},
    "core/v1.ObjectFieldSelector": {"apiVersion": "v1"},
    "core/v1.ResourceFieldSelector": {"divisor": "0"},
    "core/v1.SecretVolumeSource": _FILE_MODE,
    "core/v1.ConfigMapVolumeSource": _FILE_MODE,
    "core/v1.DownwardAPIVolumeSource": _FILE_MODE,
    "core/v1.ProjectedVolumeSource": _FILE_MODE,
    "core/v1.ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "core/v1.HostPathVolumeSource": {"type": ""},
    "core/v1.ContainerStatus": {"name": "", "state": {}, "ready": False, "restartCount": 0, "image": "", "imageID": ""},
    "core/v1.ContainerStateTerminated": {"exitCode": 0},
    "core/v1.Node": _SPEC_AND_STATUS,
    "core/v1.Namespace": _SPEC_AND_STATUS,
    "core/v1.Event": {"involvedObject": {}, "source": {}},
    "core/v1.LimitRange": {"spec": {}},
    "core/v1.ResourceQuota": _SPEC_AND_STATUS,
    "core/v1.Secret": {"type": "Opaque"},
    "core/v1.Service": _SPEC_AND_STATUS,
    "core/v1.ServiceSpec": {"type": "ClusterIP", "sessionAffinity": "None"},
    "core/v1.ServicePort": {"protocol": "TCP"},
    "core/v1.ServiceStatus": {"loadBalancer": {}},
    "core/v1.PersistentVolume": _SPEC_AND_STATUS,
    "core/v1.PersistentVolumeSpec": {"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"},
    "core/v1.PersistentVolumeStatus": {"phase": "Pending"},
    "core/v1.PersistentVolumeClaim": _SPEC_AND_STATUS,
    "core/v1.PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "core/v1.PersistentVolumeClaimStatus": {"phase": "Pending"},
    "core/v1.ReplicationController": _SPEC_AND_STATUS,
    "core/v1.ReplicationControllerSpec": {"replicas": 1},
    "core/v1.ReplicationControllerStatus": {"replicas": 0},
    "apps/v1.Deployment": _SPEC_AND_STATUS,
    "apps/v1.DeploymentSpec": {
        "replicas": 1,
        "template": {},
        "strategy": {},
        "revisionHistoryLimit": 10,
        "progressDeadlineSeconds": 600,
    },
    "apps/v1.RollingUpdateDeployment": {"maxUnavailable": "25%", "maxSurge": "25%"},
    "apps/v1.ReplicaSet": _SPEC_AND_STATUS,
    "apps/v1.ReplicaSetSpec": {"replicas": 1, "template": {}},
    "apps/v1.ReplicaSetStatus": {"replicas": 0},
    "apps/v1.DaemonSet": _SPEC_AND_STATUS,
    "apps/v1.DaemonSetSpec": {"template": {}, "updateStrategy": {}, "revisionHistoryLimit": 10},
    "apps/v1.RollingUpdateDaemonSet": {"maxUnavailable": 1, "maxSurge": 0},
    "apps/v1.DaemonSetStatus": dict.fromkeys(
        ("currentNumberScheduled", "numberMisscheduled", "desiredNumberScheduled", "numberReady"), 0
    ),
    "apps/v1.StatefulSet": _SPEC_AND_STATUS,
    "apps/v1.StatefulSetSpec": {
        "replicas": 1,
        "template": {},
        "serviceName": "",
        "podManagementPolicy": "OrderedReady",
        "updateStrategy": {},
        "revisionHistoryLimit": 10,
        "persistentVolumeClaimRetentionPolicy": {},
    },
    "apps/v1.RollingUpdateStatefulSetStrategy": {"partition": 0},
    "apps/v1.StatefulSetPersistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
    "apps/v1.StatefulSetStatus": {"replicas": 0, "availableReplicas": 0},
    "batch/v1.Job": _SPEC_AND_STATUS,
    "batch/v1.JobSpec": {"template": {}},
    "batch/v1.PodFailurePolicyOnPodConditionsPattern": {"type": "", "status": "True"},
    "batch/v1.CronJob": _SPEC_AND_STATUS,
    "batch/v1.CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "suspend": False,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 1,
    },
    "autoscaling/v2.HorizontalPodAutoscaler": _SPEC_AND_STATUS,
    "autoscaling/v2.HorizontalPodAutoscalerSpec": {"minReplicas": 1},
    "autoscaling/v2.HorizontalPodAutoscalerStatus": {"desiredReplicas": 0},
    "policy/v1.PodDisruptionBudget": _SPEC_AND_STATUS,
    "policy/v1.PodDisruptionBudgetStatus": dict.fromkeys(
        ("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"), 0
    ),
    "scheduling/v1.PriorityClass": {"value": 0, "preemptionPolicy": PREEMPT_LOWER_PRIORITY},
    "coordination/v1.Lease": {"spec": {}},
    "networking/v1.NetworkPolicyPort": {"protocol": "TCP"},
    "resource/v1.DeviceClass": {"spec": {}},
    "resource/v1.ResourceClaim": _SPEC_AND_STATUS,
    "resource/v1.ResourceClaimSpec": {"devices": {}},
    "resource/v1.ResourceClaimTemplate": {"spec": {}},
    "resource/v1.ResourceClaimTemplateSpec": {"spec": {}},
    "resource/v1.AllocationResult": {"devices": {}},
    "resource/v1.ResourceSlice": {"spec": {}},
    "resource/v1.ResourceSliceSpec": {"pool": {}},
    "resource/v1.ResourcePool": {"generation": 0, "resourceSliceCount": 0},
    "storage/v1.CSIDriverSpec": {
        "attachRequired": True,
        "fsGroupPolicy": "ReadWriteOnceWithFSType",
        "volumeLifecycleModes": ["Persistent"],
        **dict.fromkeys(("podInfoOnMount", "requiresRepublish", "seLinuxMount", "storageCapacity"), False),
    },
    "storage/v1.StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
    "admissionregistration/v1.MutatingWebhook": _WEBHOOK | {"reinvocationPolicy": "Never"},
    "admissionregistration/v1.ValidatingWebhook": _WEBHOOK,
    "admissionregistration/v1.RuleWithOperations": {"scope": "*"},
    "admissionregistration/v1.ServiceReference": {"port": 443},
    **dict.fromkeys(
        (
            *(f"core/v1.{kind}Condition" for kind in ("Pod", "Node", "Namespace")),
            *(f"apps/v1.{kind}Condition" for kind in ("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet")),
            "batch/v1.JobCondition",
            "meta/v1.Condition",
        ),
        _CONDITION,
    ),
}


def _pod_spec(spec: Obj) -> None:
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1


def _container(container: Obj) -> None:
    name, at, _ = container.get("image", "").partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    container.setdefault("imagePullPolicy", "Always" if tag == "latest" or not (tag or at) else "IfNotPresent")


def _volume(volume: Obj) -> None:
    if volume.keys() <= {"name"}:
        volume["emptyDir"] = {}


def _node_status(status: Obj) -> None:
    if "capacity" in status:
        status.setdefault("allocatable", dict(status["capacity"]))


def _limit_range_item(item: Obj) -> None:
    if item.get("type") == "Container":
        limits = item.get("max", {}) | item.get("default", {})
        requests = item.get("min", {}) | limits | item.get("defaultRequest", {})
        item.update((key, value) for key, value in (("default", limits), ("defaultRequest", requests)) if value)


def _secret(secret: Obj) -> None:
    for key, text in secret.pop("stringData", EMPTY).items():
        secret.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()


def _service_port(port: Obj) -> None:
    port["targetPort"] = port.get("targetPort") or port.get("port", 0)


def _rolling_strategy(strategy: Obj) -> None:
    if strategy.setdefault("type", "RollingUpdate") == "RollingUpdate":
        strategy.setdefault("rollingUpdate", {})


def _stateful_set_strategy(strategy: Obj) -> None:
    if "type" not in strategy:
        _rolling_strategy(strategy)


def _job(job: Obj) -> None:
    spec = job["spec"]
    if "parallelism" not in spec:
        spec.setdefault("completions", 1)
    job["spec"] = {
        "parallelism": 1,
        "backoffLimit": 2**31 - 1 if "backoffLimitPerIndex" in spec else DEFAULT_BACKOFF_LIMIT,
        "completionMode": "NonIndexed",
        "suspend": False,
        "manualSelector": False,
        "podReplacementPolicy": "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed",
        **spec,
    }


def _replication_controller_spec(spec: Obj) -> None:
    if labels := spec.get("template", EMPTY).get("metadata", EMPTY).get("labels"):
        spec.setdefault("selector", labels)


def _network_policy_spec(spec: Obj) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _subject(subject: Obj) -> None:
    if subject.get("kind") in ("User", "Group"):
        subject.setdefault("apiGroup", "rbac.authorization.k8s.io")


def _device_request(request: Obj) -> None:
    if request.setdefault("allocationMode", "ExactCount") == "ExactCount":
        request.setdefault("count", 1)


_COMPUTED: dict[str, Callable[[Obj], None]] = {
    POD_SPEC: _pod_spec,
    "core/v1.Container": _container,
    "core/v1.Volume": _volume,
    "core/v1.NodeStatus": _node_status,
    "core/v1.LimitRangeItem": _limit_range_item,
    "core/v1.Secret": _secret,
    "core/v1.ServicePort": _service_port,
    "core/v1.ReplicationControllerSpec": _replication_controller_spec,
    "apps/v1.DeploymentStrategy": _rolling_strategy,
    "apps/v1.DaemonSetUpdateStrategy": _rolling_strategy,
    "apps/v1.StatefulSetUpdateStrategy": _stateful_set_strategy,
    "batch/v1.Job": _job,
    "networking/v1.NetworkPolicySpec": _network_policy_spec,
    "rbac/v1.Subject": _subject,
    "resource/v1.ExactDeviceRequest": _device_request,
    "resource/v1.DeviceSubRequest": _device_request,
}


def with_defaults(value: Any, type_: str) -> Any:
    """Return `value` with its defaults. It must conform to its type and be the caller's own copy, as it is changed."""
    return _filler(type_)(value)


@cache
def _filler(type_: str) -> Callable[[Any], Any]:
    """Return the function that gives a value of this type its defaults."""
    if type_ == POD_SPEC:
        return _fill_pod_spec
    if type_ == "{}quantity":
        return lambda amounts: {name: canonical_quantity(amount, 1000) for name, amount in amounts.items()}
    if type_ == "quantity":
        return canonical_quantity
    if not type_.startswith((LIST, MAP)):
        return _message_filler(type_)
    fill = _filler(type_[2:])
    if type_.startswith(LIST):
        return lambda items: list(map(fill, items))
    return lambda items: {key: fill(item) for key, item in items.items()}


@cache
def _message_filler(type_: str) -> Callable[[Obj], Obj]:
    defaults, compute = tuple(_VALUES.get(type_, EMPTY).items()), _COMPUTED.get(type_)
    inner = {name: _filler(member) for name, member in _members_with_defaults(type_).items()}

    def fill(message: Obj) -> Obj:
        for key, default in defaults:
            if key not in message:
                message[key] = default.copy() if type(default) in (dict, list) else default
        if compute:
            compute(message)
        if inner:
            for key, value in message.items():
                if key in inner:
                    message[key] = inner[key](value)
        return message

    return fill


def _fill_pod_spec(value: Obj) -> Obj:
    for key, items in value.items():
        if isinstance(items, list) and len(items) > MAX_POD_SPEC_ITEMS:
            raise too_large(f"a pod has more {key} than the limit of {MAX_POD_SPEC_ITEMS}")
    node = value.pop("nodeName", None)
    spec: Obj = _shared_pod_spec(value)
    return {**spec, "nodeName": node} if node else spec


@cached_by_value
def _shared_pod_spec(spec: Obj) -> Obj:
    return _message_filler(POD_SPEC)(spec)


@cache
def _members_with_defaults(message: str) -> dict[str, str]:
    types = {name: member.type for name, member in members(message).items()}
    return {name: type_ for name, type_ in types.items() if _has_defaults(element_of(type_))}


def _has_defaults(type_: str) -> bool:
    if not is_message(type_):
        return type_ == "quantity"
    return type_ in _VALUES or type_ in _COMPUTED or bool(_members_with_defaults(type_))


def with_template_labels(owner: Obj) -> Obj:
    """Give a Job or a ReplicationController without labels those of its template."""
    labels = owner["spec"].get("template", EMPTY).get("metadata", EMPTY).get("labels")
    return with_metadata(owner, labels=labels) if labels and "labels" not in owner["metadata"] else owner


def with_spec_defaults(obj: Obj, **defaults: object) -> Obj:
    """Return a custom object with defaults in its spec. As in Go, a default also replaces 0 and empty text."""
    spec = _without_nulls(obj.get("spec") or {})
    if isinstance(spec, dict):
        spec.update({key: value for key, value in defaults.items() if spec.get(key) in (None, 0, "")})
    return {**obj, "spec": spec}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
