"""CustomResourceDefinitions. Only the parts that are needed to serve their kinds are checked."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from apiserver.model import errors, kinds
from apiserver.model.kinds import KINDS, defined_kind
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.values.names import (
    dns_label_fault,
    subdomain_fault,
)
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.custom import parsed_spec
from apiserver.registry.validation.problems import (
    Problems,
    check_text,
    check_unchanged,
    forbidden,
    invalid,
)


class _Names(Struct, rename="camel"):
    plural: str
    kind: str
    singular: str = ""
    list_kind: str = ""
    short_names: list[str] | None = None
    categories: list[str] | None = None


class _Scale(Struct, rename="camel"):
    spec_replicas_path: Annotated[str, Meta(pattern=r"^\.spec\.")]
    status_replicas_path: Annotated[str, Meta(pattern=r"^\.status\.")]
    label_selector_path: str = ""


class _Subresources(Struct):
    status: Obj | None = None
    scale: _Scale = msgspec.field(default_factory=lambda: _Scale("", ""))


class _Path(Struct, rename="camel"):
    json_path: str


class _Column(_Path):
    name: str
    type: str


class _Version(Struct, rename="camel"):
    name: str
    served: bool = False
    storage: bool = False
    schema: Obj | None = None
    subresources: _Subresources | None = None
    selectable_fields: list[_Path] | None = None
    additional_printer_columns: list[_Column] | None = None


class _Spec(Struct):
    group: str
    scope: Literal["Namespaced", "Cluster"]
    names: _Names
    versions: list[_Version]


def _check_definition(definition: Obj, old: Obj | None) -> Problems:
    if not (spec := (yield from parsed_spec(definition, _Spec))):
        return
    name = definition["metadata"].get("name", "")
    if name != f"{spec.names.plural}.{spec.group}":
        yield invalid("metadata.name", name, 'must be spec.names.plural+"."+spec.group')
    dotless = None if "." in spec.group else "should be a domain with at least one dot"
    yield from check_text("spec.group", spec.group, subdomain_fault(spec.group) or dotless)
    for key, word in (("plural", spec.names.plural), ("kind", spec.names.kind.lower())):
        yield from check_text(f"spec.names.{key}", word, dns_label_fault(word))
    for index, version in enumerate(spec.versions):
        yield from check_text(f"spec.versions[{index}].name", version.name, dns_label_fault(version.name))
    if sum(version.storage for version in spec.versions) != 1:
        versions = [version.name for version in spec.versions]
        yield invalid("spec.versions", versions, "must have exactly one version marked as storage version")
    if old:
        yield from check_unchanged(definition["spec"], old["spec"], "spec", "scope")
        yield from check_unchanged(definition["spec"]["names"], old["spec"]["names"], "spec.names", "kind")


def _refuse_built_in(head: Head, request: Request, definition: Obj, old: Obj | None) -> Obj:
    """Refuse to redefine a kind that is served without a definition. A copy of an add-on's definition is stored."""
    name = definition["metadata"].get("name", "")
    if name in head.kinds and not head.kinds[name].definition:
        raise errors.invalid_for(_KIND.name, _KIND.group, name, [forbidden("metadata.name", "this kind is built in")])
    return definition


def _prepare(definition: Obj, old: Obj | None) -> Obj:
    """Fill in a definition's names and status. Its kind is served from this moment, so it is established at once."""
    try:
        spec = definition["spec"]
        kind = spec["names"]["kind"]
        names = {"singular": kind.lower(), "listKind": f"{kind}List"} | {k: v for k, v in spec["names"].items() if v}
        stored = [version["name"] for version in spec["versions"] if version.get("storage")]
    except (KeyError, TypeError, AttributeError):  # validation will say what is wrong
        return definition
    since = definition["metadata"]["creationTimestamp"]
    conditions = [
        {"type": type_, "status": "True", "reason": reason, "message": message, "lastTransitionTime": since}
        for type_, reason, message in (
            ("NamesAccepted", "NoConflicts", "no conflicts found"),
            ("Established", "InitialNamesAccepted", "the initial names have been accepted"),
        )
    ]
    status = {"conditions": conditions, "acceptedNames": names, "storedVersions": stored}
    return {**definition, "spec": {"conversion": {"strategy": "None"}, **spec, "names": names}, "status": status}


def _defined_objects(head: Head, name: str) -> list[tuple[str, str]]:
    """List the objects of a definition's kind. A definition's name is its kind's resource."""
    return [(name, key) for key in head.tables[name]]


_KIND = KINDS[kinds.DEFINITIONS]
STRATEGIES = (
    Strategy(
        _KIND,
        admit=_refuse_built_in,
        prepare=_prepare,
        validate=_check_definition,
        counts_generations=True,
        deletion=Deletion(returns_object=True, contents=_defined_objects),
        check_stored=defined_kind,
    ),
)
