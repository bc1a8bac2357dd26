"""The StatefulSets and PodGroups that a LeaderWorkerSet makes."""

from apiserver.model.apis.volcano import QUEUE_ANNOTATION
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Labels, Obj
from apiserver.model.values.quantity import format_resources
from emulator.addons.base.fields import annotations_of, labels_of
from emulator.addons.base.operator import child_of
from emulator.addons.base.pod_groups import total_requests
from emulator.addons.base.templates import tagged
from emulator.addons.lws import api
from emulator.addons.lws.api import Revised, SetSpec
from emulator.addons.lws.rollout import Step


def leaders_of(lws: Obj, spec: SetSpec, revision: str, step: Step) -> Obj:
    """Return the StatefulSet of all the leaders."""
    name, group = lws["metadata"]["name"], spec.group
    selector, annotations = {api.NAME: name, api.WORKER_INDEX: "0"}, _pod_annotations(lws, spec)
    if not spec.shares_subdomain:
        annotations[api.SUBDOMAIN_POLICY] = spec.network_config.subdomain_policy
    template = tagged(group.leader_template or group.worker_template, selector | {api.REVISION: revision}, annotations)
    own = _shared_fields(spec, selector, template) | {"serviceName": name, "replicas": step.replicas}
    own["updateStrategy"] = {"type": "RollingUpdate", "rollingUpdate": {"partition": step.partition}}
    labels = labels_of(lws) | {api.NAME: name, api.REVISION: revision}
    return child_of(lws, name, own, labels, {api.REPLICAS: str(spec.replicas)})


def workers_of(lws: Obj, revised: Revised, leader: Pod, domain: Labels) -> Obj:
    """Return the StatefulSet of one leader's workers. `revised` is the leader's revision."""
    selector = {key: leader.labels.get(key, "") for key in (api.NAME, api.GROUP_INDEX, api.GROUP_KEY)}
    labels = selector | {api.REVISION: leader.labels.get(api.REVISION, "")}
    annotations = _pod_annotations(lws, revised) | {api.LEADER_NAME: leader.name}
    template = tagged(revised.group.worker_template, labels, annotations)
    own = _shared_fields(revised, selector, tagged(template, nodeSelector=domain) if domain else template)
    service = lws["metadata"]["name"] if revised.shares_subdomain else leader.name
    own |= {"serviceName": service, "replicas": revised.group.size - 1, "ordinals": {"start": 1}}
    return child_of(leader.raw, leader.name, own, labels_of(lws) | labels)


def pod_group_of(lws: Obj, spec: SetSpec, revised: Revised, leader: Pod) -> Obj:
    """Return the Volcano PodGroup of one leader. A leader that must be ready first is a gang of its own."""
    group, given = revised.group, annotations_of(lws)
    pods = [(group.leader_template or group.worker_template, 1), (group.worker_template, group.size - 1)]
    own = {
        "minMember": 1 if spec.startup_policy == "LeaderReady" else group.size,
        "minResources": format_resources(total_requests(pods)),
        "queue": given.get(QUEUE_ANNOTATION),
    }
    labels = {key: leader.labels[key] for key in (api.NAME, api.GROUP_INDEX, api.REVISION)}
    inherited = {key: value for key, value in given.items() if key.startswith("volcano.sh/")}
    return child_of(leader.raw, api.pod_group_name(leader.labels), own, labels, inherited)


def _shared_fields(revised: Revised, selector: Labels, template: Obj) -> Obj:
    group = revised.group
    optional = {
        "volumeClaimTemplates": group.volume_claim_templates,
        "persistentVolumeClaimRetentionPolicy": group.persistent_volume_claim_retention_policy,
    }
    fields = {"podManagementPolicy": "Parallel", "selector": {"matchLabels": selector}, "template": template}
    return fields | {key: value for key, value in optional.items() if value}


def _pod_annotations(lws: Obj, revised: Revised) -> Labels:
    given, found = annotations_of(lws), {api.SIZE: str(revised.group.size)}
    passed = [api.EXCLUSIVE_TOPOLOGY]
    if policy := revised.group.sub_group_policy:
        found |= {api.SUBGROUP_SIZE: str(policy.sub_group_size), api.SUBGROUP_POLICY: policy.sub_group_policy_type}
        passed.append(api.SUBGROUP_TOPOLOGY)
    return found | {key: given[key] for key in passed if given.get(key)}
