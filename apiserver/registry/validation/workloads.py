"""The kinds that make pods from a template."""

from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.values.selectors import label_selector, matches
from apiserver.registry.validation.pods import check_template
from apiserver.registry.validation.problems import (
    Problems,
    check_choice,
    check_count_or_percent,
    check_counts,
    check_selector,
    check_unchanged,
    each,
    forbidden,
    invalid,
    required,
)
from apiserver.registry.write.preparation import job_labels

MAX_INDEXED_PARALLELISM = 100_000

_POD = "spec.template.spec"
_MUTABLE_IN_STATEFUL_SET = (
    *("replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit"),
    *("persistentVolumeClaimRetentionPolicy", "minReadySeconds"),
)
# What a queue may set in a Job that has not started.
_SCHEDULING_DIRECTIVES = {
    "metadata": {"labels": None, "annotations": None},
    "spec": {"nodeSelector": None, "tolerations": None, "schedulingGates": None, "affinity": {"nodeAffinity": None}},
}


def check_replica_set(obj: Obj, old: Obj | None) -> Problems:
    """It holds for all the kinds of `apps`."""
    spec = obj["spec"]
    yield from check_counts(spec, "spec", "replicas", "minReadySeconds", "revisionHistoryLimit")
    yield from _check_selected_template(spec)
    yield from check_choice(spec["template"]["spec"], "restartPolicy", _POD, ("Always",))
    if "activeDeadlineSeconds" in spec["template"]["spec"]:
        yield forbidden(f"{_POD}.activeDeadlineSeconds", f"activeDeadlineSeconds in {obj['kind']} is not Supported")
    if old and obj["kind"] != "StatefulSet":
        yield from check_unchanged(spec, old["spec"], "spec", "selector")


def check_replication_controller(obj: Obj, old: Obj | None) -> Problems:
    """It is a ReplicaSet whose selector is a plain map of labels, and may change."""
    spec = obj["spec"]
    if missing := [key for key in ("selector", "template") if not spec.get(key)]:
        yield from (required(f"spec.{key}") for key in missing)
    else:
        yield from check_replica_set({**obj, "spec": {**spec, "selector": {"matchLabels": spec["selector"]}}}, None)


def check_deployment(obj: Obj, old: Obj | None) -> Problems:
    yield from check_replica_set(obj, old)
    spec = obj["spec"]
    yield from _check_strategy(spec["strategy"], "spec.strategy", "Recreate")
    if spec["progressDeadlineSeconds"] <= spec.get("minReadySeconds", 0):
        why = "must be greater than minReadySeconds"
        yield invalid("spec.progressDeadlineSeconds", spec["progressDeadlineSeconds"], why)


def check_daemon_set(obj: Obj, old: Obj | None) -> Problems:
    yield from check_replica_set(obj, old)
    strategy = obj["spec"]["updateStrategy"]
    if strategy["type"] != "OnDelete":
        yield from _check_strategy(strategy, "spec.updateStrategy", "OnDelete")
    if strategy["type"] == "RollingUpdate" and not any(map(_is_zero, strategy["rollingUpdate"].values())):
        why = "may not be set when maxUnavailable is non-zero"
        yield invalid("spec.updateStrategy.rollingUpdate.maxSurge", strategy["rollingUpdate"]["maxSurge"], why)


def check_stateful_set(obj: Obj, old: Obj | None) -> Problems:
    spec = obj["spec"]
    yield from check_replica_set(obj, old)
    yield from check_choice(spec, "podManagementPolicy", "spec", ("OrderedReady", "Parallel"))
    yield from _check_strategy(spec["updateStrategy"], "spec.updateStrategy", "OnDelete")
    yield from check_counts(spec.get("ordinals", EMPTY), "spec.ordinals", "start")
    for claim, place in each(spec, "volumeClaimTemplates", "spec"):
        if "name" not in claim.get("metadata", EMPTY):
            yield required(f"{place}.metadata.name")
    mutable = dict.fromkeys(_MUTABLE_IN_STATEFUL_SET)
    if old and spec | mutable != old["spec"] | mutable:
        listed = ", ".join(f"'{key}'" for key in mutable)
        yield forbidden("spec", f"updates to statefulset spec for fields other than {listed} are forbidden")


def check_job(job: Obj, old: Obj | None) -> Problems:
    spec = job["spec"]
    yield from check_counts(
        spec,
        "spec",
        *("parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished"),
        *("backoffLimitPerIndex", "maxFailedIndexes"),
    )
    yield from check_choice(spec, "completionMode", "spec", ("NonIndexed", "Indexed"))
    yield from check_choice(spec, "podReplacementPolicy", "spec", ("Failed", "TerminatingOrFailed"))
    if spec["completionMode"] == "Indexed":
        if "completions" not in spec:
            yield required("spec.completions", "when completion mode is Indexed")
        if spec["parallelism"] > MAX_INDEXED_PARALLELISM:
            why = f"must be less than or equal to {MAX_INDEXED_PARALLELISM} when completion mode is Indexed"
            yield invalid("spec.parallelism", spec["parallelism"], why)
    else:
        for key in ("backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"):
            if key in spec:
                yield invalid(f"spec.{key}", spec[key], "requires indexed completion mode")
    for rule, place in each(spec.get("podFailurePolicy", EMPTY), "rules", "spec.podFailurePolicy"):
        yield from _check_failure_rule(rule, place)
    yield from _check_selected_template(spec)
    if spec["template"]["spec"]["restartPolicy"] not in ("OnFailure", "Never"):
        yield required(f"{_POD}.restartPolicy", 'valid values: "OnFailure", "Never"')
    if old:
        yield from _check_job_update(spec, old)
    elif not spec["manualSelector"]:
        own, selector = job_labels(job["metadata"]), spec["selector"]
        if "matchExpressions" in selector or not selector["matchLabels"].items() <= own.items():
            yield invalid("spec.selector", selector, "`selector` not auto-generated")


def _check_job_update(spec: Obj, old: Obj) -> Problems:
    was = old["spec"]
    frozen = ["selector", "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"]
    if not (spec["completionMode"] == "Indexed" and spec.get("completions") == spec["parallelism"]):
        frozen.append("completions")
    yield from check_unchanged(spec, was, "spec", *frozen)
    mutable = _SCHEDULING_DIRECTIVES if was["suspend"] and "startTime" not in old["status"] else {}
    if merge_patch(spec["template"], mutable) != merge_patch(was["template"], mutable):
        yield invalid("spec.template", spec["template"], "field is immutable")


def _check_failure_rule(rule: Obj, path: str) -> Problems:
    yield from check_choice(rule, "action", path, ("Count", "FailIndex", "FailJob", "Ignore"), needed=True)
    if ("onExitCodes" in rule) == bool(rule.get("onPodConditions")):
        yield invalid(path, rule, "specifying exactly one of OnExitCodes and OnPodConditions is required")
    if (codes := rule.get("onExitCodes")) is not None:
        yield from check_choice(codes, "operator", f"{path}.onExitCodes", ("In", "NotIn"), needed=True)
        if not codes.get("values"):
            yield invalid(f"{path}.onExitCodes.values", [], "at least one value is required")


def _check_selected_template(spec: Obj) -> Problems:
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


def _check_strategy(strategy: Obj, path: str, other_type: str) -> Problems:
    yield from check_choice(strategy, "type", path, (other_type, "RollingUpdate"))
    rolling, place = strategy.get("rollingUpdate", EMPTY), f"{path}.rollingUpdate"
    if rolling and strategy["type"] == other_type:
        yield forbidden(place, f"may not be specified when strategy `type` is '{other_type}'")
    yield from check_counts(rolling, place, "partition")
    yield from check_count_or_percent(rolling, "maxUnavailable", place)
    yield from check_count_or_percent(rolling, "maxSurge", place, at_most_all=False)
    if _is_zero(rolling.get("maxSurge")) and _is_zero(rolling["maxUnavailable"]):
        yield invalid(f"{place}.maxUnavailable", rolling["maxUnavailable"], "may not be 0 when `maxSurge` is 0")


def _is_zero(count_or_percent: object) -> bool:
    return not str(count_or_percent).strip("0%")
