"""Checks a path into an object, and the literal that it is compared with."""

from apiserver.model import kinds
from apiserver.model.kinds import Kind
from apiserver.model.schema.api_types import LIST, MAP, is_message, members
from emulator.scenario.expect.evaluation import as_number
from emulator.scenario.expect.spelling import values, vocabulary
from emulator.scenario.expect.spelling.words import ScenarioWords, refuse_near_miss, require
from emulator.scenario.objects.field_types import Type, object_type, type_within
from emulator.spec.expectation import ObjectPath

_NAMED_AFTER_OWNERS = (
    *(kinds.PODS, kinds.JOBS, kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.STATEFUL_SETS, kinds.DAEMON_SETS),
)
_NUMBERS = ("int32", "int64", "double", "quantity")
_CONTAINER_LISTS = ("containers", "initContainers", "containerStatuses", "initContainerStatuses")
_RESOURCE_MAPS = ("capacity", "allocatable", "requests", "limits")


def check_object_path(term: ObjectPath, literal: object, words: ScenarioWords) -> None:
    """Raise ValueError for a path or a literal that no run could match.

    `literal` is None if the other side is null, or is no literal.
    """
    kind, namespace, _ = term.target
    name, steps = _split_name(term, words)
    if namespace not in ("", "default"):
        values.check_cell("pods", "namespace", namespace, words)
    if not steps:  # a line that reads a field needs no check, as it fails if the object is missing
        _check_name(kind, name, words)
    if kind.resource not in words.described:
        return
    type_: Type = object_type(kind, words.rules)
    for parent, step in zip(["", *steps], steps, strict=False):
        type_ = _step_into(kind, type_, parent, step, words)
    if literal is not None and steps:
        _check_literal(kind, steps, type_, literal, words)


def _split_name(term: ObjectPath, words: ScenarioWords) -> tuple[str, list[str]]:
    """Split the path into the object's name and the steps into it.

    A name may contain dots, so the longest name of the scenario that the path begins with is taken.
    """
    whole = ".".join([term.target.name, *term.steps])
    fitting = (name for name in words.object_names if f"{whole}.".startswith((f"{name}.", f"{name.rstrip('-')}-")))
    taken = max((name.count(".") for name in fitting), default=0)
    return ".".join([term.target.name, *term.steps[:taken]]), term.steps[taken:]


def _check_name(kind: Kind, name: str, words: ScenarioWords) -> None:
    if kind.resource == kinds.NODES:
        values.check_node(name, words)
    elif kind.resource in _NAMED_AFTER_OWNERS:
        words.check_name(name, f"a {kind.name} of this scenario", words.object_names)
    elif not any(f"-{stem}-" in f"-{name}-" for stem in words.object_names):
        refuse_near_miss(name, f"a {kind.name} of this scenario", words.object_names)


def _step_into(kind: Kind, type_: Type, parent: str, step: str, words: ScenarioWords) -> Type:
    if parent == "conditions":
        if not step.isdecimal():
            _check_condition_type(kind, step, words)
    elif not isinstance(type_, str):
        if step not in (type_ or ()) and step not in words.vocabulary.fields and not words.mentions(step):
            refuse_near_miss(step, f"a field of {kind.name}", [*(type_ or ()), *words.vocabulary.fields])
    elif type_.startswith(LIST):
        _check_entry(parent, step, words)
    elif type_.startswith(MAP):
        if parent in _RESOURCE_MAPS and step not in words.keys:
            require(step, "a resource of this scenario", _resources(words))
        elif "/" not in step:  # the keys that controllers add have a prefix
            refuse_near_miss(step, f"a key of {parent} in this scenario", words.keys)
    elif is_message(type_):
        known = [*members(type_), *(() if parent else ("apiVersion", "kind"))]
        require(step, f"a field of {type_.rpartition('.')[2]}", known)
    elif type_ not in ("rawExtension", "fieldsV1"):
        raise ValueError(f"{parent} has no fields, so there is no {step!r} in it")
    return type_within(type_, step)


def _resources(words: ScenarioWords) -> list[str]:
    return ["cpu", "memory", "pods", "ephemeral-storage", "storage", *sorted(key for key in words.keys if "/" in key)]


def _check_entry(list_name: str, step: str, words: ScenarioWords) -> None:
    """Check a step into a list, whose entries go by their index, `name` or `type`."""
    if step.isdecimal():
        return
    if list_name in _CONTAINER_LISTS:
        values.check_container(step, words)
    elif not any(step.startswith(f"{name}-") for name in words.object_names):
        refuse_near_miss(step, f"an entry of {list_name}", words.under("name", "type"))


def _check_condition_type(kind: Kind, word: str, words: ScenarioWords) -> None:
    known = words.vocabulary.condition_types.get(kind.name, ())
    if word not in known and word not in words.under("type", "conditionType"):
        if known and not words.scenario.outsiders:  # an external scheduler may write conditions of its own
            require(word, f"a condition of {kind.name}", known, near=words.under("conditionType"))
        refuse_near_miss(word, f"a condition of {kind.name}", known)


def _check_literal(kind: Kind, steps: list[str], type_: Type, literal: object, words: ScenarioWords) -> None:
    field, in_condition = steps[-1], steps[-3:-2] == ["conditions"]
    if isinstance(type_, str) and (is_message(type_) or type_.startswith((LIST, MAP))) and literal != []:
        raise ValueError(f"{field} is not a single value. Name a field in it, or compare it with null")
    if not isinstance(literal, str) or not literal:
        return
    if type_ in _NUMBERS and as_number(literal, quantities=True) is None:
        raise ValueError(f"{field} is a number, and {literal!r} is not")
    if type_ == "bool":
        require(literal, "true or false", ("true", "false", "True", "False"))
    elif steps[0] == "metadata":
        return
    elif known := words.vocabulary.values.get((kind.name, field)):
        require(literal, f"a {field} of {kind.name}", known)
    elif in_condition and field == "status":
        require(literal, "a condition's status", vocabulary.CONDITION_STATUSES)
    elif in_condition and field == "type":
        _check_condition_type(kind, literal, words)
    elif (kind.name, steps) == ("Pod", ["status", "reason"]):
        values.check_pod_reason(literal, vocabulary.POD_REASONS, words)
    elif field == "reason" and literal not in words.vocabulary.reasons:
        refuse_near_miss(literal, "a reason", [*words.vocabulary.reasons, *words.under("reason")])
    elif field == "qosClass":
        require(literal, "a QoS class", vocabulary.QOS_CLASSES)
    elif field in ("nodeName", "nominatedNodeName"):
        values.check_node(literal, words)
    elif field == "schedulerName":
        values.check_scheduler(literal, words)
