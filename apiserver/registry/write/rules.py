"""Which types, defaults and checks each kind has."""

from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

from apiserver.model import errors, kinds
from apiserver.model.emulation.fault import check_fault
from apiserver.model.errors import Problem
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj
from apiserver.model.schema.api_types import members, type_of
from apiserver.model.schema.conformance import WrongTypeError, conform, spell
from apiserver.model.values.names import dns_label_fault, path_segment_fault, subdomain_fault
from apiserver.registry.validation import (
    autoscalers,
    cluster,
    definitions,
    gangs,
    pod_updates,
    pods,
    policies,
    workloads,
)
from apiserver.registry.validation.metadata import check_metadata, check_name
from apiserver.registry.validation.problems import MAX_PROBLEMS, Problems
from apiserver.registry.validation.read_fields import check_read_fields
from apiserver.registry.write.defaults import with_defaults


def _check_pod(pod: Obj, old: Obj | None) -> Problems:
    yield from pods.check_pod(pod)
    yield from pod_updates.check_spec_update(pod["spec"], old["spec"]) if old else pods.check_pod_status(pod, None)


def _check_fault(fault: Obj, old: Obj | None) -> Problems:
    try:
        check_fault(fault, old)
    except ValueError as error:
        field, _, cause = str(error).partition(": ")
        yield Problem(field, f"Invalid value: {cause}")


Check = Callable[[Obj, Obj | None], Problems]  # of the new object, beside the stored one

_CHECKS: dict[str, Check] = {
    kinds.PODS: _check_pod,
    kinds.NODES: cluster.check_node,
    kinds.EVENTS: cluster.check_event,
    kinds.LEASES: cluster.check_lease,
    kinds.CONFIG_MAPS: cluster.check_data,
    kinds.SECRETS: cluster.check_data,
    kinds.SERVICES: cluster.check_service,
    "persistentvolumes": cluster.check_volume,
    kinds.VOLUME_CLAIMS: cluster.check_volume_claim,
    kinds.DEPLOYMENTS: workloads.check_deployment,
    kinds.REPLICA_SETS: workloads.check_replica_set,
    kinds.REPLICATION_CONTROLLERS: workloads.check_replication_controller,
    kinds.DAEMON_SETS: workloads.check_daemon_set,
    kinds.STATEFUL_SETS: workloads.check_stateful_set,
    kinds.JOBS: workloads.check_job,
    **gangs.CHECKS,
    kinds.PRIORITY_CLASSES: policies.check_priority_class,
    kinds.RUNTIME_CLASSES: policies.check_runtime_class,
    kinds.LIMIT_RANGES: policies.check_limit_range,
    kinds.RESOURCE_QUOTAS: policies.check_quota,
    kinds.DISRUPTION_BUDGETS: policies.check_disruption_budget,
    kinds.MUTATING_WEBHOOKS: policies.check_webhooks,
    kinds.VALIDATING_WEBHOOKS: policies.check_webhooks,
    kinds.FAULTS: _check_fault,
    **autoscalers.CHECKS,
    kinds.DEFINITIONS: definitions.check_definition,
}
_STATUS_CHECKS: dict[str, Check] = {kinds.PODS: pods.check_pod_status, kinds.NODES: cluster.check_node}

_COUNTS_GENERATIONS = (
    *(kinds.PODS, kinds.REPLICATION_CONTROLLERS, kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.DAEMON_SETS),
    *(kinds.STATEFUL_SETS, kinds.JOBS, kinds.CRON_JOBS, kinds.DISRUPTION_BUDGETS, kinds.PRIORITY_CLASSES),
    *(kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS, kinds.DEFINITIONS, kinds.FAULTS, kinds.CLUSTER_SETTINGS),
    *("podtemplates", "ingresses.networking.k8s.io", "networkpolicies.networking.k8s.io"),
)


def message_of(kind: Kind) -> str | None:
    """The kind's type, as `api_types` spells it. None if its fields are not known."""
    return None if kind.definition else type_of(kind.api_version, kind.name)


def counts_generations(kind: Kind) -> bool:
    return kind.resource in _COUNTS_GENERATIONS or kind.definition is not None


def decoded(kind: Kind, obj: Any) -> Obj:
    """A copy of what a client sent: well typed, without unknown fields, and with defaults."""
    if not isinstance(obj, dict):
        raise errors.bad_request(f"a {kind.name} must be an object")
    message = message_of(kind)
    try:
        whole: Obj = {"apiVersion": "", "kind": "", "metadata": {}} | conform(obj, message).value
    except WrongTypeError as error:
        raise errors.undecodable(kind.name, spell(error.path), error.cause) from None
    whole.update(apiVersion=kind.api_version, kind=kind.name, metadata=whole["metadata"] or {})
    return with_defaults(whole, message) if message else whole


def decoded_status(kind: Kind, status: Any) -> Any:
    if not (message := message_of(kind)):
        return status
    type_ = members(message)["status"].type
    try:
        return with_defaults(conform(status, type_).value, type_)
    except WrongTypeError as error:
        raise errors.undecodable(kind.name, spell(("status", *error.path)), error.cause) from None


def name_rule(kind: Kind) -> Callable[[str], str | None]:
    if kind.resource in (kinds.NAMESPACES, kinds.SERVICES):
        return dns_label_fault
    loose = kind.resource in (kinds.EVENTS, kinds.OFFERS) or kind.group == "rbac.authorization.k8s.io"
    return path_segment_fault if loose else subdomain_fault


def validate(kind: Kind, new: Obj, old: Obj | None, subresource: str) -> None:
    metadata = new["metadata"]
    problems: list[Iterable[Problem]] = [] if old else [check_name(metadata, name_rule(kind))]
    if not old or metadata is not old["metadata"]:
        problems.append(check_metadata(metadata, old and old["metadata"]))
    if subresource == "resize" and old:
        problems.append(list(pods.check_pod(new)) or pod_updates.check_resize(new["spec"], old["spec"]))
    elif check := (_STATUS_CHECKS if subresource == "status" else _CHECKS).get(kind.resource):
        problems.append(check(new, old))
    if found := list(islice(chain(*problems), MAX_PROBLEMS)) or list(check_read_fields(kind.resource, new)):
        raise errors.invalid_for(kind.name, kind.group, metadata.get("name", ""), found)
