"""The strategy of HorizontalPodAutoscalers."""

from apiserver.model.kinds import HPAS, KINDS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import parse_quantity
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    NONE,
    UNKNOWN,
    Column,
    Row,
    number,
    text,
)
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.problems import (
    Problems,
    check_choice,
    check_range,
    each,
    invalid,
    required,
)

_SOURCES = ("Object", "Pods", "Resource", "ContainerResource", "External")
_AMOUNTS = ("averageUtilization", "averageValue", "value")
_TARGETS = {"pods": _AMOUNTS[1:2], "resource": _AMOUNTS[:2], "containerResource": _AMOUNTS[:2]}


def _with_default_metric(hpa: Obj) -> Obj:
    cpu = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}}
    return hpa if hpa["spec"].get("metrics") else {**hpa, "spec": {**hpa["spec"], "metrics": [cpu]}}


def _check_hpa(hpa: Obj, old: Obj | None) -> Problems:
    spec = hpa["spec"]
    for key in ("kind", "name"):
        if not spec.get("scaleTargetRef", EMPTY).get(key):
            yield required(f"spec.scaleTargetRef.{key}")
    if spec["minReplicas"] < 1:
        yield invalid("spec.minReplicas", spec["minReplicas"], "must be greater than or equal to 1")
    if (most := spec.get("maxReplicas", 0)) < max(1, spec["minReplicas"]):
        why = "must be greater than 0" if most < 1 else "must be greater than or equal to `minReplicas`"
        yield invalid("spec.maxReplicas", most, why)
    for metric, place in each(spec, "metrics", "spec"):
        yield from list(check_choice(metric, "type", place, _SOURCES, needed=True)) or _check_metric(metric, place)
    for direction, rules in spec.get("behavior", EMPTY).items():
        path = f"spec.behavior.{direction}"
        yield from check_range(rules, "stabilizationWindowSeconds", path, 0, 3600)
        yield from check_choice(rules, "selectPolicy", path, ("Disabled", "Max", "Min"))
        for policy, place in each(rules, "policies", path):
            yield from check_choice(policy, "type", place, ("Percent", "Pods"), needed=True)
            yield from check_range({"periodSeconds": 0} | policy, "periodSeconds", place, 1, 1800)
            if policy.get("value", 0) <= 0:
                yield invalid(f"{place}.value", policy.get("value", 0), "must be greater than zero")


def _check_metric(metric: Obj, place: str) -> Problems:
    key = metric["type"][0].lower() + metric["type"][1:]
    if not (source := metric.get(key)):
        yield required(f"{place}.{key}", "must populate information for the given metric source")
        return
    if not (source if key.endswith("esource") else source.get("metric", EMPTY)).get("name"):
        yield required(f"{place}.{key}.name", "must specify a name")
    target, allowed = source.get("target", EMPTY), _TARGETS.get(key, _AMOUNTS[1:])
    yield from check_choice(target, "type", f"{place}.{key}.target", ("Utilization", "Value", "AverageValue"), True)
    if not any(name in target for name in allowed):
        yield required(f"{place}.{key}.target.{allowed[0]}", f"must set {' or '.join(allowed)}")
    for name in _AMOUNTS:
        if name in target and parse_quantity(target[name]) <= 0:
            yield invalid(f"{place}.{key}.target.{name}", target[name], "must be positive")


def _targets(scaler: Row) -> str:
    metrics, currents = scaler.at("spec.metrics", ()), scaler.at("status.currentMetrics", ())
    texts = [
        _target(metric, currents[index] if index < len(currents) else EMPTY) for index, metric in enumerate(metrics)
    ]
    return ", ".join(texts[:2]) + (f" + {len(texts) - 2} more..." if len(texts) > 2 else "") if texts else NONE


def _target(metric: Obj, current: Obj) -> str:
    source = metric.get("type", "")[:1].lower() + metric.get("type", "")[1:]
    wanted, measured = metric.get(source, EMPTY), current.get(source, EMPTY).get("current", EMPTY)
    key = next((key for key in ("averageValue", "value") if key in wanted.get("target", EMPTY)), "averageUtilization")
    unit = "%" if key == "averageUtilization" else ""
    now = f"{measured[key]}{unit}" if key in measured else UNKNOWN
    goal = f"{wanted['target'][key]}{unit}" if key in wanted.get("target", EMPTY) else "<auto>"
    if source in ("resource", "containerResource"):
        return f"{wanted.get('name', '')}: {now}/{goal}"
    return f"{now}/{goal}" + (" (avg)" if key == "averageValue" and source != "pods" else "")


STRATEGIES = (
    Strategy(
        KINDS[HPAS],
        defaults=_with_default_metric,
        validate=_check_hpa,
        columns=(
            NAME,
            Column(
                "Reference", lambda s: f"{s.at('spec.scaleTargetRef.kind', '')}/{s.at('spec.scaleTargetRef.name', '')}"
            ),
            Column("Targets", _targets),
            text("MinPods", "spec.minReplicas", "<unset>"),
            number("MaxPods", "spec.maxReplicas", "string"),
            number("Replicas", "status.currentReplicas", "string"),
            AGE,
        ),
    ),
)
