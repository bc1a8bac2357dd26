"""The `eviction` subresource: a deletion that a disruption budget may refuse."""

from msgspec.structs import replace

from apiserver.model import errors
from apiserver.model.core.pod import FINISHED_PHASES
from apiserver.model.errors import ApiError
from apiserver.model.kinds import DISRUPTION_BUDGETS, PODS
from apiserver.model.objects import EMPTY, Obj, condition_of, key_of, merge_patch
from apiserver.model.requests import Request
from apiserver.model.values.selectors import label_selector, matches
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Strategy
from apiserver.registry.write.deletion import DeleteOptions, check_preconditions, delete

_RETRY_SECONDS = 10


def evict(head: Head, pods: Strategy, request: Request) -> None:
    """Evict a pod. Its budget is charged in the same write, so that racing evictions cannot overdraw the budget."""
    if (request.body.get("metadata") or EMPTY).get("name") != request.name:
        raise errors.bad_request("name in URL does not match name in Eviction object")
    options = DeleteOptions.parse(request.body.get("deleteOptions"), {})
    pod = head.get(PODS, request.namespace, request.name)
    check_preconditions(pods.kind, pod, options.preconditions)
    if budget := _budget_to_charge(head, pod):
        _check_allowance(budget)
        left, disrupted = budget["status"]["disruptionsAllowed"] - 1, {request.name: head.clock.timestamp()}
        charged = merge_patch(budget, {"status": {"disruptionsAllowed": left, "disruptedPods": disrupted}})
        head.put(DISRUPTION_BUDGETS, key_of(budget), charged)
    if "deletionTimestamp" not in pod["metadata"]:
        target = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "EvictionByEvictionAPI",
            "message": "Eviction API: evicting",
            "lastTransitionTime": head.clock.timestamp(),
        }
        others = [each for each in pod["status"].get("conditions", ()) if each["type"] != target["type"]]
        pod = head.put(PODS, key_of(pod), merge_patch(pod, {"status": {"conditions": [*others, target]}}))
    delete(head, pods, pod, replace(options, preconditions=EMPTY))


def _budget_to_charge(head: Head, pod: Obj) -> Obj | None:
    metadata = pod["metadata"]
    if pod["status"].get("phase") in ("Pending", *FINISHED_PHASES) or "deletionTimestamp" in metadata:
        return None
    budgets = [
        budget
        for budget in head.in_namespace(DISRUPTION_BUDGETS, metadata["namespace"])
        if matches(label_selector(budget["spec"].get("selector")), metadata.get("labels", EMPTY))
    ]
    if len(budgets) > 1:
        raise ApiError(
            500, "", "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
        )
    if not budgets or (condition_of(pod, "Ready") or EMPTY).get("status") == "True":
        return budgets[0] if budgets else None
    # A pod that is not ready does not count as healthy, so losing it disrupts nothing more.
    spec, status = budgets[0]["spec"], budgets[0]["status"]
    is_healthy = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
    return None if is_healthy or spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow" else budgets[0]


def _check_allowance(budget: Obj) -> None:
    status, details = budget["status"], {}
    if status.get("observedGeneration", 0) < budget["metadata"]["generation"]:
        why, details = "is still being processed by the server.", {"retryAfterSeconds": _RETRY_SECONDS}
    elif status.get("disruptionsAllowed", 0) <= 0:
        why = (
            f"needs {status.get('desiredHealthy', 0)} healthy pods and has {status.get('currentHealthy', 0)} currently"
        )
    else:
        return
    causes = [{"reason": "DisruptionBudget", "message": f"The disruption budget {budget['metadata']['name']} {why}"}]
    message = "Cannot evict pod as it would violate the pod's disruption budget."
    raise ApiError(429, "TooManyRequests", message, {"causes": causes, **details})
