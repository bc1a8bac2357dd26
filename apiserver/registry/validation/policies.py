"""The kinds that admission and eviction read."""

from itertools import combinations

from apiserver.client.outbound import parse_url
from apiserver.model.bootstrap import SYSTEM_PRIORITIES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import key_fault
from apiserver.model.values.quantity import parse_quantity
from apiserver.registry.admission.priority import HIGHEST_USER_PRIORITY
from apiserver.registry.admission.quota_usage import SCOPES, is_countable
from apiserver.registry.validation.placement import check_tolerations
from apiserver.registry.validation.pods import PREEMPTION_POLICIES
from apiserver.registry.validation.problems import (
    Problems,
    check_amounts,
    check_choice,
    check_count_or_percent,
    check_distinct,
    check_labels,
    check_range,
    check_requirement,
    check_selector,
    check_text,
    check_unchanged,
    each,
    forbidden,
    invalid,
    required,
)

_BOUNDS = ("min", "defaultRequest", "default", "max")  # in rising order


def check_priority_class(obj: Obj, old: Obj | None) -> Problems:
    name = obj["metadata"].get("name", "")
    if name.startswith("system-"):
        if SYSTEM_PRIORITIES.get(name) != obj["value"] or obj.get("globalDefault"):
            yield forbidden(
                "metadata.name", "priority class names with 'system-' prefix are reserved for system use only"
            )
    elif obj["value"] > HIGHEST_USER_PRIORITY:
        yield forbidden("value", f"maximum allowed value of a user defined priority is {HIGHEST_USER_PRIORITY}")
    yield from check_choice(obj, "preemptionPolicy", "", PREEMPTION_POLICIES)
    if old:
        if obj["value"] != old["value"]:
            yield forbidden("value", "may not be changed in an update.")
        yield from check_unchanged(obj, old, "", "preemptionPolicy")


def check_runtime_class(obj: Obj, old: Obj | None) -> Problems:
    if not obj.get("handler"):
        yield invalid("handler", "", "must be a lowercase RFC 1123 label")
    yield from check_amounts(obj.get("overhead", EMPTY), "podFixed", "overhead")
    yield from check_labels(obj.get("scheduling", EMPTY).get("nodeSelector", EMPTY), "scheduling.nodeSelector")
    yield from check_tolerations(obj.get("scheduling", EMPTY), "scheduling")


def check_limit_range(obj: Obj, old: Obj | None) -> Problems:
    for item, place in each(obj["spec"], "limits", "spec"):
        if item.get("type") not in ("Pod", "Container", "PersistentVolumeClaim") and "/" not in item.get("type", ""):
            yield invalid(f"{place}.type", item.get("type", ""), "must be a standard limit type or fully qualified")
        for key in _BOUNDS:
            yield from check_amounts(item, key, place)
            if item.get("type") == "Pod" and key in item and key.startswith("default"):
                yield forbidden(f"{place}.{key}", "may not be specified when `type` is 'Pod'")
        for lower, upper in combinations(_BOUNDS, 2):
            for name, value in item.get(lower, EMPTY).items():
                if parse_quantity(value) > parse_quantity(bound := item.get(upper, EMPTY).get(name, value)):
                    why = f"{lower} value {value} is greater than {upper} value {bound}"
                    yield invalid(f"{place}.{lower}[{name}]", value, why)
        for name, ratio in item.get("maxLimitRequestRatio", EMPTY).items():
            if parse_quantity(ratio) < 1:
                yield invalid(f"{place}.maxLimitRequestRatio[{name}]", ratio, f"ratio {ratio} is less than 1")
    yield from check_distinct(each(obj["spec"], "limits", "spec"), "type", ".type")


def check_quota(quota: Obj, old: Obj | None) -> Problems:
    spec = quota["spec"]
    for name in spec.get("hard", ()):
        unknown = None if is_countable(name) else "must be a standard resource for quota"
        yield from check_text(f"spec.hard[{name}]", name, key_fault(name) or unknown)
    yield from check_amounts(spec, "hard", "spec")
    if any(scope not in SCOPES for scope in spec.get("scopes", ())):
        yield invalid("spec.scopes", spec["scopes"], "unsupported scope")
    for expression, place in each(spec.get("scopeSelector", EMPTY), "matchExpressions", "spec.scopeSelector"):
        if expression.get("scopeName") not in SCOPES:
            yield invalid(f"{place}.scopeName", expression.get("scopeName", ""), "unsupported scope")
        yield from check_requirement({**expression, "key": "scope"}, place)
    if old:
        yield from check_unchanged(spec, old["spec"], "spec", "scopes")


def check_disruption_budget(budget: Obj, old: Obj | None) -> Problems:
    spec = budget["spec"]
    if "minAvailable" in spec and "maxUnavailable" in spec:
        yield invalid("spec", spec, "minAvailable and maxUnavailable cannot be both set")
    for key in ("minAvailable", "maxUnavailable"):
        yield from check_count_or_percent(spec, key, "spec")
    yield from check_selector(spec.get("selector"), "spec.selector")
    yield from check_choice(spec, "unhealthyPodEvictionPolicy", "spec", ("AlwaysAllow", "IfHealthyBudget"))


def check_webhooks(configuration: Obj, old: Obj | None) -> Problems:
    for hook, place in each(configuration, "webhooks", ""):
        if not hook.get("name"):
            yield required(f"{place}.name")
        elif hook["name"].count(".") < 2:
            why = "should be a domain with at least three segments separated by dots"
            yield invalid(f"{place}.name", hook["name"], why)
        yield from _check_client(hook.get("clientConfig", EMPTY), f"{place}.clientConfig")
        if hook.get("matchConditions") and "url" in hook.get("clientConfig", EMPTY):
            why = "schedlab does not evaluate CEL. Use rules and selectors, or make the test in the webhook itself"
            yield forbidden(f"{place}.matchConditions", why)
        yield from check_choice(hook, "failurePolicy", place, ("Fail", "Ignore"))
        yield from check_choice(hook, "reinvocationPolicy", place, ("IfNeeded", "Never"))
        yield from check_choice(hook, "sideEffects", place, ("None", "NoneOnDryRun"), needed=True)
        yield from check_range(hook, "timeoutSeconds", place, 1, 30)
        if not {"v1", "v1beta1"} & set(hook.get("admissionReviewVersions", ())):
            yield required(f"{place}.admissionReviewVersions", "must specify one of v1, v1beta1")
        for key in ("namespaceSelector", "objectSelector"):
            yield from check_selector(hook[key], f"{place}.{key}")
        for rule, path in each(hook, "rules", place):
            lists = ("operations", "apiGroups", "apiVersions", "resources")
            yield from (required(f"{path}.{key}") for key in lists if key not in rule)
            for operation in rule.get("operations", ()):
                known = ("*", "CONNECT", "CREATE", "DELETE", "UPDATE")
                yield from check_choice({"operations": operation}, "operations", path, known)
    yield from check_distinct(each(configuration, "webhooks", ""))


def _check_client(client: Obj, path: str) -> Problems:
    if ("url" in client) == ("service" in client):
        yield required(path, "exactly one of url or service is required")
    elif "url" in client:
        try:
            if parse_url(client["url"]).query:
                raise ValueError("query parameters are not permitted in the URL")
        except ValueError as error:
            yield invalid(f"{path}.url", client["url"], str(error))
