"""The kinds of the `apps` group, and the ReplicationController, which is checked as a ReplicaSet is."""

from apiserver.model import kinds
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj, controller_of, merge_patch
from apiserver.registry.defaults import with_template_labels
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    NONE,
    REPLICA_COUNTS,
    Column,
    Row,
    container_columns,
    format_labels,
    number,
    selector_column,
    wide,
)
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.pods import (
    check_selected_template,
)
from apiserver.registry.validation.problems import (
    Problems,
    check_choice,
    check_count_or_percent,
    check_counts,
    check_unchanged,
    each,
    forbidden,
    invalid,
    required,
)

_POD = "spec.template.spec"
_MUTABLE_IN_STATEFUL_SET = (
    *("replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit"),
    *("persistentVolumeClaimRetentionPolicy", "minReadySeconds"),
)


def _check_replica_set(obj: Obj, old: Obj | None) -> Problems:
    """Check the counts, selector and template, which all the workload kinds of `apps` have."""
    spec = obj["spec"]
    yield from check_counts(spec, "spec", "replicas", "minReadySeconds", "revisionHistoryLimit")
    yield from check_selected_template(spec)
    yield from check_choice(spec["template"]["spec"], "restartPolicy", _POD, ("Always",))
    if "activeDeadlineSeconds" in spec["template"]["spec"]:
        yield forbidden(f"{_POD}.activeDeadlineSeconds", f"activeDeadlineSeconds in {obj['kind']} is not Supported")
    if old and obj["kind"] != "StatefulSet":
        yield from check_unchanged(spec, old["spec"], "spec", "selector")


def _check_replication_controller(obj: Obj, old: Obj | None) -> Problems:
    """Check a ReplicationController as a ReplicaSet whose selector is a plain map of labels, and may change."""
    spec = obj["spec"]
    if missing := [key for key in ("selector", "template") if not spec.get(key)]:
        yield from (required(f"spec.{key}") for key in missing)
    else:
        yield from _check_replica_set({**obj, "spec": {**spec, "selector": {"matchLabels": spec["selector"]}}}, None)


def _check_deployment(obj: Obj, old: Obj | None) -> Problems:
    yield from _check_replica_set(obj, old)
    spec = obj["spec"]
    yield from _check_strategy(spec["strategy"], "spec.strategy", "Recreate")
    if spec["progressDeadlineSeconds"] <= spec.get("minReadySeconds", 0):
        why = "must be greater than minReadySeconds"
        yield invalid("spec.progressDeadlineSeconds", spec["progressDeadlineSeconds"], why)


def _check_daemon_set(obj: Obj, old: Obj | None) -> Problems:
    yield from _check_replica_set(obj, old)
    strategy = obj["spec"]["updateStrategy"]
    if strategy["type"] != "OnDelete":
        yield from _check_strategy(strategy, "spec.updateStrategy", "OnDelete")
    if strategy["type"] == "RollingUpdate" and not any(map(_is_zero, strategy["rollingUpdate"].values())):
        why = "may not be set when maxUnavailable is non-zero"
        yield invalid("spec.updateStrategy.rollingUpdate.maxSurge", strategy["rollingUpdate"]["maxSurge"], why)


def _with_claims_as_volumes(stateful_set: Obj) -> Obj:
    """Give the template the volumes that its pods get from `volumeClaimTemplates`, which its containers may mount."""
    spec = stateful_set["spec"]
    names = dict.fromkeys(each.get("metadata", EMPTY).get("name") for each in spec.get("volumeClaimTemplates", ()))
    claims = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names if name]
    if not claims:
        return stateful_set
    own = [each for each in spec["template"]["spec"].get("volumes", ()) if each.get("name") not in names]
    completed: Obj = merge_patch(stateful_set, {"spec": {"template": {"spec": {"volumes": own + claims}}}})
    return completed


def _check_stateful_set(obj: Obj, old: Obj | None) -> Problems:
    spec = obj["spec"]
    yield from _check_replica_set(_with_claims_as_volumes(obj), old)
    yield from check_choice(spec, "podManagementPolicy", "spec", ("OrderedReady", "Parallel"))
    yield from _check_strategy(spec["updateStrategy"], "spec.updateStrategy", "OnDelete")
    yield from check_counts(spec.get("ordinals", EMPTY), "spec.ordinals", "start")
    for claim, place in each(spec, "volumeClaimTemplates", "spec"):
        if "name" not in claim.get("metadata", EMPTY):
            yield required(f"{place}.metadata.name")
    if old and _immutable_part(spec) != _immutable_part(old["spec"]):
        listed = ", ".join(f"'{key}'" for key in _MUTABLE_IN_STATEFUL_SET)
        yield forbidden("spec", f"updates to statefulset spec for fields other than {listed} are forbidden")


def _immutable_part(spec: Obj) -> Obj:
    """A dump's claim templates state their kind, and a manifest's usually do not. Upstream sees no change in that."""
    claims = [claim | {"apiVersion": "", "kind": ""} for claim in spec.get("volumeClaimTemplates", ())]
    return spec | dict.fromkeys(_MUTABLE_IN_STATEFUL_SET) | {"volumeClaimTemplates": claims}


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


def _has_new_spec(deployment: Obj, old: Obj) -> bool:
    """Count a Deployment's annotations as part of its spec, as upstream does, because its ReplicaSets copy them."""
    return bool(
        deployment["spec"] != old["spec"]
        or deployment["metadata"].get("annotations") != old["metadata"].get("annotations")
    )


def _controller(revision: Row) -> str:
    if not (owner := controller_of(revision.raw)):
        return NONE
    group = owner.get("apiVersion", "").rpartition("/")[0]
    return f"{owner.get('kind', '').lower()}{'.' if group else ''}{group}/{owner.get('name', '')}"


_READY = Column("Ready", lambda owner: f"{owner.at('status.readyReplicas', 0)}/{owner.at('spec.replicas', 0)}")
STRATEGIES = (
    Strategy(
        KINDS[kinds.DEPLOYMENTS],
        validate=_check_deployment,
        counts_generations=True,
        has_new_spec=_has_new_spec,
        columns=(
            NAME,
            _READY,
            number("Up-to-date", "status.updatedReplicas", "string"),
            number("Available", "status.availableReplicas", "string"),
            AGE,
            *container_columns(),
            selector_column(),
        ),
    ),
    Strategy(
        KINDS[kinds.REPLICA_SETS],
        validate=_check_replica_set,
        counts_generations=True,
        columns=(NAME, *REPLICA_COUNTS, AGE, *container_columns(), selector_column()),
    ),
    Strategy(
        KINDS[kinds.REPLICATION_CONTROLLERS],
        defaults=with_template_labels,
        validate=_check_replication_controller,
        counts_generations=True,
        deletion=Deletion(orphans_by_default=True),
        columns=(
            NAME,
            *REPLICA_COUNTS,
            AGE,
            *container_columns(),
            *wide(Column("Selector", lambda owner: format_labels(owner.at("spec.selector", EMPTY)))),
        ),
    ),
    Strategy(
        KINDS[kinds.STATEFUL_SETS],
        validate=_check_stateful_set,
        counts_generations=True,
        idle_fields=("updateStrategy.rollingUpdate.maxUnavailable",),
        columns=(NAME, _READY, AGE, *container_columns()),
    ),
    Strategy(
        KINDS[kinds.DAEMON_SETS],
        validate=_check_daemon_set,
        counts_generations=True,
        columns=(
            NAME,
            number("Desired", "status.desiredNumberScheduled"),
            number("Current", "status.currentNumberScheduled"),
            number("Ready", "status.numberReady"),
            number("Up-to-date", "status.updatedNumberScheduled"),
            number("Available", "status.numberAvailable"),
            Column("Node Selector", lambda owner: format_labels(owner.at("spec.template.spec.nodeSelector", EMPTY))),
            AGE,
            *container_columns(),
            selector_column(),
        ),
    ),
    Strategy(
        KINDS[kinds.CONTROLLER_REVISIONS],
        columns=(
            NAME,
            Column("Controller", _controller),
            number("Revision", "revision", "string"),
            AGE,
        ),
    ),
)
