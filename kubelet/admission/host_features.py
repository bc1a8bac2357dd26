"""The admission checks that no scheduler makes: whether the node's OS and runtime support what a pod needs."""

from functools import lru_cache

from msgspec import Struct

from apiserver.model.core import rejections
from apiserver.model.core.fit import Rejection
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape, container_resources
from apiserver.model.core.sysctls import IPC, NET, with_dots
from apiserver.model.objects import EMPTY, Obj
from kubelet import sysctls
from kubelet.config import KubeletConfig

OS_LABEL = "kubernetes.io/os"
EMULATED_RUNTIME = "schedlab://fake"
LINUX = "linux"

_APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"


class HostNeeds(Struct, frozen=True, gc=False):
    """What a pod's spec asks of the node's kernel and container runtime."""

    sysctls: tuple[str, ...]
    host_namespaces: tuple[str, ...]
    os: str | None
    strict_groups: bool
    pod_level_resources: bool


@lru_cache(maxsize=16384)
def needs_of(shape: Shape) -> HostNeeds:
    spec = shape.spec
    security = spec.get("securityContext") or EMPTY
    return HostNeeds(
        sysctls=tuple(with_dots(each.get("name") or "") for each in security.get("sysctls") or ()),
        host_namespaces=(IPC,) * bool(spec.get("hostIPC")) + (NET,) * bool(spec.get("hostNetwork")),
        os=(spec.get("os") or EMPTY).get("name"),
        strict_groups=security.get("supplementalGroupsPolicy") == "Strict",
        pod_level_resources=bool(container_resources(spec) or container_resources(spec, "limits")),
    )


def forbidden_sysctl(needs: HostNeeds, node: Node, unsafe_allowed: tuple[str, ...]) -> Rejection | None:
    for name in needs.sysctls:
        safe = sysctls.SAFE_SYSCTLS if _os_of(node) == LINUX else ()
        if cause := sysctls.why_forbidden(name, (*safe, *unsafe_allowed), needs.host_namespaces):
            return Rejection(rejections.SYSCTL_FORBIDDEN, f"forbidden sysctl: {cause}")
    return None


def unsupported_system(pod: Pod, needs: HostNeeds, node: Node) -> Rejection | None:
    """Run the checks that come before fit. Upstream reads the pod's OS label here, and not its node selector."""
    if OS_LABEL in pod.labels and pod.labels[OS_LABEL] != _os_of(node):
        message = f"Failed to admit pod as the `{OS_LABEL}` label doesn't match node label"
        return Rejection(rejections.OS_LABEL_MISMATCH, message)
    if needs.os and needs.os != _os_of(node):
        return Rejection(rejections.OS_NOT_SUPPORTED, "Failed to admit pod as the OS field doesn't match node OS")
    if needs.strict_groups and not _has_groups_policy(node):
        message = "SupplementalGroupsPolicy=Strict is not supported in this node"
        return Rejection(rejections.GROUPS_POLICY_NOT_SUPPORTED, message)
    return None


def unsupported_feature(pod: Pod, needs: HostNeeds, node: Node, config: KubeletConfig) -> Rejection | None:
    """Run the checks that come after fit. AppArmor is not checked again for a pod that has run."""
    if not config.app_armor and pod.phase == "Pending" and _os_of(node) == LINUX and _is_confined(pod):
        return Rejection(rejections.APP_ARMOR, "Cannot enforce AppArmor: AppArmor is not enabled on the host")
    if needs.pod_level_resources and _os_of(node) != LINUX:
        return Rejection(rejections.POD_RESOURCES_NOT_SUPPORTED, "pod-level resources are not supported on Windows")
    if needs.pod_level_resources and not config.pod_level_resources:
        return Rejection(rejections.POD_RESOURCES_NOT_SUPPORTED, "PodLevelResources feature gate is disabled")
    return None


def _node_info(node: Node) -> Obj:
    return (node.raw.get("status") or EMPTY).get("nodeInfo") or EMPTY


def _os_of(node: Node) -> str:
    return node.labels.get(OS_LABEL) or _node_info(node).get("operatingSystem") or LINUX


def _has_groups_policy(node: Node) -> bool:
    """Return whether the node supports supplementalGroupsPolicy. Only an emulated node does so by default."""
    is_emulated = (_node_info(node).get("containerRuntimeVersion") or EMULATED_RUNTIME) == EMULATED_RUNTIME
    features = (node.raw.get("status") or EMPTY).get("features") or EMPTY
    return bool(features.get("supplementalGroupsPolicy", is_emulated))


def _is_confined(pod: Pod) -> bool:
    """Return whether any container has an AppArmor profile: its own, else the annotation's, else the pod's."""
    spec = pod.shape.spec
    for container in (*spec["containers"], *(spec.get("initContainers") or ())):
        annotated = pod.annotations.get(_APP_ARMOR_ANNOTATION + container["name"])
        if (_profile_type(container) or annotated or _profile_type(spec) or "unconfined").lower() != "unconfined":
            return True
    return False


def _profile_type(holder: Obj) -> str | None:
    return ((holder.get("securityContext") or EMPTY).get("appArmorProfile") or EMPTY).get("type")
