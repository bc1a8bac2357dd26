"""The strategies of LimitRanges, ResourceQuotas and PodDisruptionBudgets."""

from itertools import combinations

from apiserver.model import kinds
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import (
    key_fault,
)
from apiserver.model.values.quantity import parse_quantity
from apiserver.registry.admission.quota import with_recounted_usage
from apiserver.registry.admission.quota_usage import SCOPES, is_countable
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    Column,
    Row,
    number,
    text,
)
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.problems import (
    Problems,
    check_amounts,
    check_choice,
    check_count_or_percent,
    check_distinct,
    check_requirement,
    check_selector,
    check_text,
    check_unchanged,
    each,
    forbidden,
    invalid,
)

_BOUNDS = ("min", "defaultRequest", "default", "max")  # in rising order


def _check_limit_range(obj: Obj, old: Obj | None) -> Problems:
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


def _check_quota(quota: Obj, old: Obj | None) -> Problems:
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


def _check_disruption_budget(budget: Obj, old: Obj | None) -> Problems:
    spec = budget["spec"]
    if "minAvailable" in spec and "maxUnavailable" in spec:
        yield invalid("spec", spec, "minAvailable and maxUnavailable cannot be both set")
    for key in ("minAvailable", "maxUnavailable"):
        yield from check_count_or_percent(spec, key, "spec")
    yield from check_selector(spec.get("selector"), "spec.selector")
    yield from check_choice(spec, "unhealthyPodEvictionPolicy", "spec", ("AlwaysAllow", "IfHealthyBudget"))


def _quota_use(name: str, of_limits: bool) -> Column:
    def use(quota: Row) -> str:
        used, hard = quota.at("status.used", EMPTY), sorted(quota.at("status.hard", EMPTY).items())
        return ", ".join(
            f"{key}: {used.get(key, 0)}/{most}" for key, most in hard if key.startswith("limits.") == of_limits
        )

    return Column(name, use)


STRATEGIES = (
    Strategy(
        KINDS[kinds.LIMIT_RANGES],
        validate=_check_limit_range,
        allows_create_on_update=True,
    ),
    Strategy(
        KINDS[kinds.RESOURCE_QUOTAS],
        validate=_check_quota,
        before_store=with_recounted_usage,
        deletion=Deletion(returns_object=True),
        columns=(NAME, _quota_use("Request", False), _quota_use("Limit", True), AGE),
    ),
    Strategy(
        KINDS[kinds.DISRUPTION_BUDGETS],
        validate=_check_disruption_budget,
        counts_generations=True,
        needs_resource_version=True,
        columns=(
            NAME,
            text("Min Available", "spec.minAvailable", "N/A"),
            text("Max Unavailable", "spec.maxUnavailable", "N/A"),
            number("Allowed Disruptions", "status.disruptionsAllowed"),
            AGE,
        ),
    ),
)
