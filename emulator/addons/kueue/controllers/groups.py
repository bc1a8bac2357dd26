"""Pod groups: whether their members make a Workload, and which of its pod sets each belongs to."""

from collections import Counter

from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.roles import demands_of, role_of
from emulator.addons.kueue.api.specs import TopologyRequest

POD_SET = "schedlab/pod-set"  # names a pod's pod set, because admission changes its spec


def has_gate(pod: Pod, gate: Obj) -> bool:
    return gate in pod.raw["spec"].get("schedulingGates", ())


def total_count(pod: Pod) -> int:
    """Return the size of the pod's group. A pod outside any group is a group of one."""
    text = pod.annotations.get(names.POD_GROUP_SIZE, "") if names.POD_GROUP in pod.labels else ""
    return max(1, int(text)) if text.isdecimal() else 1


def awaits_replacements(pods: list[Pod]) -> bool:
    """Whether the pods are a group that may get new members in place of those that it has lost."""
    is_group = any(names.POD_GROUP in pod.labels for pod in pods)
    return is_group and all(pod.annotations.get(names.RETRIABLE_IN_GROUP) != "false" for pod in pods)


def why_no_workload(pods: list[Pod]) -> str:
    """Return why the pods cannot make a Workload yet, or an empty string."""
    first = pods[0]
    queue, size = first.labels.get(names.QUEUE_NAME, ""), total_count(first)
    if len(pods) < size:
        return f"'{first.labels[names.POD_GROUP]}' group has fewer runnable pods than expected"
    for pod in pods[1:]:
        both = f"pods '{first.name}' and '{pod.name}'"
        if (other := pod.labels.get(names.QUEUE_NAME, "")) != queue:
            return f"{both} have different queue names: {queue}!={other}"
        if total_count(pod) != size:
            return f"{both} have different '{names.POD_GROUP_SIZE}' values: {size}!={total_count(pod)}"
    return ""


def by_role(pods: list[Pod]) -> list[list[Pod]]:
    roles: list[object] = []
    members: dict[int, list[Pod]] = {}
    for pod in pods:
        if (role := role_of(pod.raw["spec"])) not in roles:
            roles.append(role)
        members.setdefault(roles.index(role), []).append(pod)
    return list(members.values())


def pod_set_of(pod: Pod, pod_sets: list[Obj]) -> str:
    """Return the name of an admitted pod's pod set. The pods of a Workload with only one are not annotated."""
    return str(pod.annotations.get(POD_SET) or pod.annotations.get(names.ROLE_HASH) or pod_sets[0]["name"])


def assign_pod_sets(
    live: list[Pod], pod_sets: list[Obj], done: Counter[str]
) -> tuple[list[tuple[Pod, str]], list[Pod]]:
    """Return the members with their pod sets' names, and the gated pods that are too many. The oldest are kept."""
    assigned = [(pod, pod_set_of(pod, pod_sets)) for pod in live if not has_gate(pod, names.ADMISSION_GATE)]
    room = Counter({each["name"]: each["count"] for each in pod_sets}) - done - Counter(name for _, name in assigned)
    excess = []
    for pod in live:
        if not has_gate(pod, names.ADMISSION_GATE):
            continue
        if name := next((name for name in matching_pod_sets(pod, pod_sets) if room[name] > 0), None):
            room[name] -= 1
            assigned.append((pod, name))
        else:
            excess.append(pod)
    return assigned, excess


def matching_pod_sets(pod: Pod, pod_sets: list[Obj]) -> list[str]:
    """Return the names of the pod sets whose template is like the pod."""
    if names.POD_GROUP in pod.labels:
        for trait in (role_of, demands_of):  # a gated pod's selector and tolerations may have been edited since
            own = trait(pod.raw["spec"])
            if found := [each["name"] for each in pod_sets if trait(each["template"]["spec"]) == own]:
                return found
        return []
    return [pod_sets[0]["name"]]


def rank_of(pod: Pod, request: TopologyRequest | None, size: int) -> int | None:
    """Return the pod's number in a pod set of `size` pods, if its labels give one."""
    if request is None or not (index := _number(pod, request.pod_index_label)):
        return None
    subgroup = _number(pod, request.sub_group_index_label) or "0"
    rank = int(subgroup) * (size // (request.sub_group_count or 1)) + int(index)
    return rank % size if size else None  # the workers beside a leader are numbered from 1


def _number(pod: Pod, label: str | None) -> str:
    text = pod.labels.get(label or "", "")
    return text if text.isdecimal() else ""
