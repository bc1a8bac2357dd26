"""Checks of pods, pod templates and pods' statuses."""

import re
from itertools import islice

from apiserver.model.core.pod import parse_pod
from apiserver.model.core.shape import effective_requests
from apiserver.model.core.sysctls import IPC, MAX_NAME_LENGTH, NET, namespace_of, with_dots
from apiserver.model.emulation.behaviour import AnnotationError, behaviour_of, check_job_size
from apiserver.model.encoding import cached_by_value
from apiserver.model.errors import Problem
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import dns_label_fault, key_fault, subdomain_fault
from apiserver.model.values.quantity import parse_amount
from apiserver.model.values.selectors import label_selector, matches
from apiserver.registry.defaults import PREEMPT_LOWER_PRIORITY
from apiserver.registry.validation.containers import RESIZABLE, check_containers, check_resources
from apiserver.registry.validation.metadata import check_tags
from apiserver.registry.validation.placement import check_placement
from apiserver.registry.validation.pod_claims import check_claim_statuses, check_pod_claims
from apiserver.registry.validation.problems import (
    MAX_PROBLEMS,
    Problems,
    check_amounts,
    check_choice,
    check_distinct,
    check_range,
    check_selector,
    check_text,
    check_unchanged,
    each,
    forbidden,
    invalid,
    required,
)

PREEMPTION_POLICIES = (PREEMPT_LOWER_PRIORITY, "Never")

_SYSCTL_FORMAT = r"([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
_SHARED_WITH_HOST_BY = {NET: "hostNetwork", IPC: "hostIPC"}


def check_pod(pod: Obj, prefix: str = "") -> Problems:
    spec, path = dict(pod["spec"]), f"{prefix}spec"
    if node := spec.pop("nodeName", None):
        yield from check_text(f"{path}.nodeName", node, subdomain_fault(node))
        if "schedulingGates" in spec and not prefix:
            yield forbidden(f"{path}.nodeName", "cannot be set until all schedulingGates have been cleared")
    yield from _spec_problems(spec, path) or check_behaviour(pod, prefix)


def check_template(template: Obj, path: str) -> Problems:
    yield from check_tags(template["metadata"], path)
    yield from check_pod({**template, "metadata": {**template["metadata"], "name": "template"}}, f"{path}.")


def check_selected_template(spec: Obj) -> Problems:
    """Check a workload's selector and pod template, and that the selector matches the template."""
    selector, labels = spec.get("selector"), spec["template"]["metadata"].get("labels", {})
    problems = list(check_selector(selector, "spec.selector"))
    if selector is None:
        problems.append(required("spec.selector"))
    elif not selector:
        problems.append(invalid("spec.selector", selector, "empty selector is invalid"))
    elif not problems and not matches(label_selector(selector), labels):
        problems.append(invalid("spec.template.metadata.labels", labels, "`selector` does not match template `labels`"))
    yield from problems
    yield from check_template(spec["template"], "spec.template")


def check_behaviour(pod: Obj, prefix: str = "") -> Problems:
    """Check the `schedlab/…` annotations of a pod whose spec is valid."""
    try:
        check_job_size(pod["metadata"])
        behaviour_of(parse_pod(pod))
    except AnnotationError as error:
        yield Problem(f"{prefix}metadata.annotations[{error.annotation}]", f"Invalid value: {error}")


def check_pod_status(pod: Obj, old: Obj | None) -> Problems:
    status = pod.get("status", EMPTY)
    if old:
        yield from check_unchanged(status, old["status"], "status", "qosClass")
        if pod["metadata"] is not old["metadata"]:
            yield from check_behaviour(pod)
    if node := status.get("nominatedNodeName"):
        yield from check_text("status.nominatedNodeName", node, subdomain_fault(node))
    if (claims := status.get("resourceClaimStatuses")) and not (
        old and claims == old["status"].get("resourceClaimStatuses")
    ):
        yield from check_claim_statuses(pod)
    for key in ("initContainerStatuses", "containerStatuses"):
        for container, place in each(status, key, "status"):
            yield from check_amounts(container, "allocatedResources", place)
            for which in ("requests", "limits"):
                yield from check_amounts(container.get("resources", EMPTY), which, f"{place}.resources")


@cached_by_value
def _spec_problems(spec: Obj, path: str) -> tuple[Problem, ...]:
    """Return the problems of a spec. The cache lets equal specs be checked once."""
    return tuple(islice(_check_spec(spec, path), MAX_PROBLEMS))


def _check_spec(spec: Obj, path: str) -> Problems:
    for volume, place in each(spec, "volumes", path):
        if name := volume.get("name"):
            yield from check_text(f"{place}.name", name, dns_label_fault(name))
        else:
            yield required(f"{place}.name")
    yield from check_distinct(each(spec, "volumes", path))
    yield from (of_containers := list(check_containers(spec, path)))
    if "resources" in spec and not of_containers:
        yield from _check_pod_resources(spec, f"{path}.resources")
    yield from check_amounts(spec, "overhead", path)
    yield from check_choice(spec, "restartPolicy", path, ("Always", "OnFailure", "Never"))
    yield from check_choice(spec, "dnsPolicy", path, ("ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"))
    yield from check_choice(spec, "preemptionPolicy", path, PREEMPTION_POLICIES)
    yield from check_range(spec, "activeDeadlineSeconds", path, 1, 2**31 - 1)
    yield from check_placement(spec, path)
    yield from check_pod_claims(spec, path)
    yield from _check_sysctls(spec, f"{path}.securityContext")
    for gate, place in each(spec, "schedulingGates", path):
        yield from check_text(place, gate.get("name", ""), key_fault(gate.get("name", "")))
    yield from check_distinct(each(spec, "schedulingGates", path), suffix="")
    for key in ("priorityClassName", "serviceAccountName", "runtimeClassName"):
        if name := spec.get(key):
            yield from check_text(f"{path}.{key}", name, subdomain_fault(name))


def _check_sysctls(spec: Obj, path: str) -> Problems:
    sysctls = list(each(spec.get("securityContext", EMPTY), "sysctls", path))
    for sysctl, place in sysctls:
        if not (name := sysctl.get("name", "")):
            yield required(f"{place}.name")
        elif len(name) > MAX_NAME_LENGTH or not re.fullmatch(_SYSCTL_FORMAT, name):
            why = f"must have at most {MAX_NAME_LENGTH} characters and match regex ^{_SYSCTL_FORMAT}$"
            yield invalid(f"{place}.name", name, why)
        if (namespace := namespace_of(with_dots(name))) and spec.get(field := _SHARED_WITH_HOST_BY[namespace]):
            yield invalid(f"{place}.name", name, f"may not be specified when '{field}' is true")
    yield from check_distinct(sysctls)


def _check_pod_resources(spec: Obj, path: str) -> Problems:
    resources = spec["resources"]
    for key in ("requests", "limits"):
        for name in resources.get(key, ()):
            if name not in RESIZABLE and not name.startswith("hugepages-"):
                why = f'Unsupported value: "{name}": supported values: "cpu", "hugepages-", "memory"'
                yield Problem(f"{path}.{key}[{name}]", why)
    yield from (problems := list(check_resources(resources, path)))
    of_containers = effective_requests({**spec, "resources": None, "overhead": None})
    for name, request in () if problems else resources.get("requests", EMPTY).items():
        if parse_amount(name, request) < of_containers.get(name, 0):
            why = "must be greater than or equal to aggregate container requests"
            yield invalid(f"{path}.requests[{name}]", request, why)
