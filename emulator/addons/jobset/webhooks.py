"""JobSet's webhooks: its defaults and checks, and the exclusive placement of its pods."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from apiserver.model.errors import ApiError
from apiserver.model.kinds import NODES, PODS, PRIORITY_CLASSES
from apiserver.model.objects import EMPTY, Obj, controller_of, merge_patch
from apiserver.model.requests import Request
from apiserver.model.values.names import dns_label_fault
from apiserver.registry.extension import AdmissionPlugin
from apiserver.registry.kinds.batch import check_job_template
from apiserver.registry.state.head import Head
from apiserver.registry.validation.problems import (
    Problems,
    check_distinct,
    check_text,
    check_unchanged,
    each,
    forbidden,
    invalid,
    not_found,
)
from emulator.addons.base.fields import MALFORMED, MAX_PODS
from emulator.addons.base.strategy import CLAIM, POD_TEMPLATE, Rules, typed
from emulator.addons.base.templates import exclusive, tagged
from emulator.addons.jobset import api, jobs
from emulator.addons.jobset.api import JobSetSpec, JobSetStatus
from emulator.controllers.workloads.job.rules import COMPLETION_INDEX

_JOB_TEMPLATE = "batch/v1.JobTemplateSpec"
_PLACEMENT = {
    "metadata": None,
    "spec": {"nodeSelector": None, "tolerations": None, "schedulingGates": None},
}  # as a merge patch that removes what may change in a template while its JobSet is suspended


def _defaults(spec: Obj) -> None:
    for replicated in spec["replicatedJobs"]:
        if isinstance(pod_spec := replicated["template"]["spec"]["template"].get("spec"), dict):
            pod_spec.setdefault("restartPolicy", "OnFailure")
    for index, rule in enumerate(spec.get("failurePolicy", EMPTY).get("rules", ())):
        rule.setdefault("name", f"failurePolicyRule{index}")


def _embedded(raw: Obj) -> Iterator[tuple[Any, str, str]]:
    for replicated, path in each(raw, "replicatedJobs", "spec"):
        yield replicated["template"], _JOB_TEMPLATE, f"{path}.template"
        yield replicated["template"]["spec"]["template"], POD_TEMPLATE, f"{path}.template.spec.template"
    for policy, path in each(raw, "volumeClaimPolicies", "spec"):
        yield from ((claim, CLAIM, place) for claim, place in each(policy, "templates", path))


def _check_always(job_set: Obj, spec: JobSetSpec, old: Obj | None) -> Problems:
    yield from check_distinct(each(job_set["spec"], "replicatedJobs", "spec"))
    if sum(replicated.replicas for replicated in spec.replicated_jobs) > MAX_PODS:
        yield forbidden("spec.replicatedJobs", f"their replicas are past the limit of {MAX_PODS:,}")
    if old:
        may_move = spec.suspend or old["spec"].get("suspend", False)
        if _fixed_part(job_set, may_move) != _fixed_part(old, may_move):
            yield forbidden("spec.replicatedJobs", "field is immutable, but for the placement of a suspended JobSet")
        frozen = ("network", "successPolicy", "failurePolicy", "startupPolicy", "managedBy", "volumeClaimPolicies")
        yield from check_unchanged(job_set["spec"], old["spec"], "spec", *frozen)


def _fixed_part(job_set: Obj, may_move: bool) -> list[Obj]:
    removal = {"template": {"spec": {"template": _PLACEMENT}}} if may_move else {}
    return [merge_patch(replicated, removal) for replicated in job_set["spec"]["replicatedJobs"]]


def _check(job_set: Obj, spec: JobSetSpec) -> Problems:
    yield from _check_replicated_jobs(job_set, spec)
    replicas = {replicated.name: replicated.replicas for replicated in spec.replicated_jobs}
    targets = [(spec.success_policy.target_replicated_jobs, "spec.successPolicy")]
    for index, rule in enumerate(spec.failure_policy.rules if spec.failure_policy else ()):
        targets.append((rule.target_replicated_jobs, path := f"spec.failurePolicy.rules[{index}]"))
        for pattern in rule.on_job_failure_message_patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                yield invalid(f"{path}.onJobFailureMessagePatterns", pattern, f"is no regular expression: {error}")
    for names, path in targets:
        yield from (not_found(f"{path}.targetReplicatedJobs", name) for name in names if name not in replicas)
    yield from check_distinct(each(job_set["spec"].get("failurePolicy", EMPTY), "rules", "spec.failurePolicy"))
    if subdomain := spec.network.subdomain:
        yield from check_text("spec.network.subdomain", subdomain, dns_label_fault(subdomain))
    if spec.coordinator and spec.coordinator.job_index >= replicas.get(spec.coordinator.replicated_job, 0):
        yield not_found("spec.coordinator", job_set["spec"]["coordinator"])


def _check_replicated_jobs(job_set: Obj, spec: JobSetSpec) -> Problems:
    earlier: set[str] = set()
    for replicated, (raw, path) in zip(
        spec.replicated_jobs, each(job_set["spec"], "replicatedJobs", "spec"), strict=True
    ):
        longest = jobs.job_name(job_set, replicated, max(0, replicated.replicas - 1))
        if replicated.job.spec.completion_mode == "Indexed" and (completions := replicated.job.spec.completions):
            longest += f"-{completions - 1}-abcde"
        if fault := dns_label_fault(longest):
            yield invalid(f"{path}.name", longest, f"is the name of one of the Jobs or pods, and {fault}")
        yield from check_text(f"{path}.groupName", replicated.group_name, dns_label_fault(replicated.group_name))
        for dependency in replicated.depends_on:
            if dependency.name not in earlier:
                yield invalid(f"{path}.dependsOn", dependency.name, "must name an earlier ReplicatedJob")
            elif spec.is_in_order:
                yield forbidden(f"{path}.dependsOn", "may not be combined with the startup policy InOrder")
        earlier.add(replicated.name)
        pods = jobs.with_claims(job_set, spec, replicated.job.spec.template)
        template = merge_patch(raw["template"], {"spec": {"template": pods}})
        yield from check_job_template(typed(template, _JOB_TEMPLATE), f"{path}.template")


def _warnings(job_set: Obj) -> Iterator[str]:
    if job_set["spec"].get("failurePolicy", EMPTY).get("restartStrategy") == "InPlaceRestart":
        yield "spec.failurePolicy.restartStrategy: InPlaceRestart is not emulated, so the Jobs are recreated"


def _place_pod(head: Head, request: Request) -> Request:
    """Give a JobSet's pod its priority as a label, and keep the pods of an exclusive Job in a domain of their own."""
    if not head.tables[api.JOB_SETS] or request.subresource:
        return request
    with suppress(*MALFORMED):  # the pod has not been checked yet
        pod, tags = request.body, request.body["metadata"]["annotations"]
        if api.NAME in tags and api.NODE_SELECTOR_STRATEGY not in tags:
            priority = {api.PRIORITY: str(_priority_of(head, pod["spec"]))}
            pod = tagged(pod, priority)
            if (key := tags.get(api.EXCLUSIVE_TOPOLOGY)) and tags.get(COMPLETION_INDEX) == "0":
                pod = exclusive(pod, key, api.JOB_KEY, priority, namespaceSelector={})
            elif key:
                pod = tagged(pod, nodeSelector={key: _domain_of_leader(head, pod, key)})
            return replace(request, body=pod)
    return request


def _priority_of(head: Head, spec: Obj) -> int:
    classes = head.tables[PRIORITY_CLASSES]
    default = next((each for each in classes.values() if each.get("globalDefault")), EMPTY)
    return int(classes.get(spec.get("priorityClassName", ""), default).get("value", 0))


def _domain_of_leader(head: Head, follower: Obj, topology_key: str) -> str:
    """Return the domain of the first pod of the follower's Job. Raises ApiError while that pod has no node."""
    job = (controller_of(follower) or EMPTY).get("uid")
    for pod in reversed(head.usage.pods.values()):  # the first pod is usually among the newest
        is_leader = pod.owner and pod.owner["uid"] == job and pod.annotations.get(COMPLETION_INDEX) == "0"
        if is_leader and pod.node and not (pod.finished or pod.terminating):
            labels = head.tables[NODES].get(pod.node, EMPTY).get("metadata", EMPTY).get("labels", EMPTY)
            if topology_key not in labels:
                raise _denial(f"node does not have topology label: {topology_key}")
            return str(labels[topology_key])
    raise _denial("leader pod not yet scheduled, not creating follower pod. this is an expected, transient error")


def _denial(why: str) -> ApiError:
    return ApiError(403, "Forbidden", f'admission webhook "vpod.kb.io" denied the request: {why}')


_RULES = Rules(JobSetSpec, JobSetStatus, _embedded, _check, _check_always, _defaults)
STRATEGY = replace(_RULES.strategy(api.KIND), warnings=_warnings)
POD_WEBHOOK = AdmissionPlugin((PODS,), rewrite=_place_pod)
