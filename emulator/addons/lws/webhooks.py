"""LeaderWorkerSet's webhooks: its checks, and the labels and affinities that depend on a pod's ordinal."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from apiserver.model import cluster_settings
from apiserver.model.apis.gangs import VOLCANO_ANNOTATION
from apiserver.model.kinds import CLUSTER_SETTINGS, PODS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.values.names import dns_label_fault
from apiserver.registry.extension import AdmissionPlugin
from apiserver.registry.state.head import Head
from apiserver.registry.validation.problems import Problems, check_text, each, invalid
from emulator.addons.base.fields import MALFORMED, annotations_of, labels_of
from emulator.addons.base.strategy import CLAIM, POD_TEMPLATE, Rules, check_pod_template
from emulator.addons.base.templates import exclusive, in_job, tagged
from emulator.addons.lws import api
from emulator.addons.lws.api import SetSpec, SetStatus
from emulator.controllers.workloads.templates import scaled

_GROUP = "spec.leaderWorkerTemplate"
_TEMPLATES = ("leaderTemplate", "workerTemplate")


def _embedded(raw: Obj) -> Iterator[tuple[Any, str, str]]:
    group = raw["leaderWorkerTemplate"]
    yield from ((group[key], POD_TEMPLATE, f"{_GROUP}.{key}") for key in _TEMPLATES if key in group)
    yield from ((claim, CLAIM, path) for claim, path in each(group, "volumeClaimTemplates", _GROUP))


def _check(lws: Obj, spec: SetSpec) -> Problems:
    name, group, raw = lws["metadata"]["name"], spec.group, lws["spec"]["leaderWorkerTemplate"]
    yield from check_text("metadata.name", name, dns_label_fault(name))
    claims = [claim.get("metadata", EMPTY).get("name", "") for claim in group.volume_claim_templates]
    for key in filter(raw.__contains__, _TEMPLATES):
        pod_spec = raw[key]["spec"]
        volumes = [volume for volume in pod_spec.get("volumes", ()) if volume.get("name") not in claims]
        volumes += [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
        yield from check_pod_template(tagged(raw[key], volumes=volumes), f"{_GROUP}.{key}")
        if (policy := pod_spec.get("restartPolicy", "Always")) != "Always":
            yield invalid(f"{_GROUP}.{key}.spec.restartPolicy", policy, "must be Always, as in any StatefulSet")
    rolling = spec.rollout_strategy.rolling_update_configuration
    is_stuck = not scaled(rolling.max_unavailable, spec.replicas, False) and not scaled(
        rolling.max_surge, spec.replicas, True
    )
    if spec.replicas and is_stuck:
        path = "spec.rolloutStrategy.rollingUpdateConfiguration.maxUnavailable"
        yield invalid(path, rolling.max_unavailable, "must not be 0 when `maxSurge` is 0")
    if subgroups := group.sub_group_policy:
        size = subgroups.sub_group_size
        may_hold_leader = subgroups.sub_group_policy_type == "LeaderWorker"
        if size > group.size or ((group.size - 1) % size and not (may_hold_leader and group.size % size == 0)):
            why = f"{'size or ' * may_hold_leader}size - 1 must be divisible by subGroupSize"
            yield invalid(f"{_GROUP}.subGroupPolicy.subGroupSize", size, why)
    elif topology := annotations_of(lws).get(api.SUBGROUP_TOPOLOGY):
        yield invalid(f"metadata.annotations[{api.SUBGROUP_TOPOLOGY}]", topology, "needs a subGroupSize")


def _label_pod(head: Head, request: Request) -> Request:
    if not head.tables[api.LEADER_WORKER_SETS] or request.subresource:
        return request
    with suppress(*MALFORMED):  # the pod has not been checked yet
        if name := labels_of(pod := request.body).get(api.NAME):
            lws = head.tables[api.LEADER_WORKER_SETS][f"{request.namespace}/{name}"]
            pod = _with_identity(pod, request.namespace, lws)
            settings = head.tables[CLUSTER_SETTINGS].get(cluster_settings.NAME, EMPTY).get("spec", EMPTY)
            if settings.get(api.SETTINGS):
                pod = tagged(pod, annotations={VOLCANO_ANNOTATION: api.pod_group_name(labels_of(pod))})
            return replace(request, body=pod)
    return request


def _with_identity(pod: Obj, namespace: str, lws: Obj) -> Obj:
    name, tags = pod["metadata"]["name"], annotations_of(pod)
    leader, size, ordinal = tags.get(api.LEADER_NAME, name), int(tags[api.SIZE]), int(name.rpartition("-")[2])
    if leader == name:
        pod = tagged(pod, {api.GROUP_INDEX: str(ordinal), api.GROUP_KEY: _key(namespace, name)})
        if tags.get(api.SUBDOMAIN_POLICY) == "UniquePerReplica":
            pod = tagged(pod, subdomain=name)
        if topology := tags.get(api.EXCLUSIVE_TOPOLOGY):
            pod = exclusive(pod, topology, api.GROUP_KEY)
    else:
        pod = tagged(pod, {api.WORKER_INDEX: str(ordinal)})
    if api.SUBGROUP_SIZE in tags and not (leader == name and tags.get(api.SUBGROUP_POLICY) == "LeaderExcluded"):
        index = "0" if leader == name else str(subgroup_of(ordinal, size, int(tags[api.SUBGROUP_SIZE])))
        pod = tagged(pod, {api.SUBGROUP_INDEX: index, api.SUBGROUP_KEY: _key(leader, index)})
        if topology := tags.get(api.SUBGROUP_TOPOLOGY):
            pod = exclusive(pod, topology, api.SUBGROUP_KEY)
    leader_goes_first = api.EXCLUSIVE_TOPOLOGY in tags or lws["spec"]["startupPolicy"] == "LeaderReady"
    return in_job(pod, leader, 1 if leader_goes_first and leader == name else size)


def subgroup_of(worker: int, size: int, subgroup_size: int) -> int:
    """Return a worker's subgroup. If the workers alone fill the subgroups, the leader is an extra in the first."""
    is_leader_extra = (size - 1) % subgroup_size == 0 and size % subgroup_size != 0
    return (worker - is_leader_extra) // subgroup_size


def _key(first: str, second: str) -> str:
    return hashlib.sha1(f"{first}/{second}".encode()).hexdigest()


STRATEGY = Rules(SetSpec, SetStatus, _embedded, _check).strategy(api.KIND)
POD_WEBHOOK = AdmissionPlugin((PODS,), rewrite=_label_pod)
