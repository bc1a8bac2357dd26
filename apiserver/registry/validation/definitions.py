"""CustomResourceDefinitions: as much of one as is needed to serve its kind."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from apiserver.model.errors import Problem
from apiserver.model.kinds import KINDS
from apiserver.model.objects import Obj
from apiserver.model.values.names import dns_label_fault, subdomain_fault
from apiserver.registry.validation.problems import Problems, check_text, check_unchanged, forbidden, invalid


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


def check_definition(definition: Obj, old: Obj | None) -> Problems:
    try:
        spec = msgspec.convert(definition.get("spec"), _Spec)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        yield Problem(f"spec{place.removesuffix('`')}", f"Invalid value: {cause}")
        return
    name = definition["metadata"].get("name", "")
    if name != f"{spec.names.plural}.{spec.group}":
        yield invalid("metadata.name", name, 'must be spec.names.plural+"."+spec.group')
    if name in KINDS and not KINDS[name].is_bundled:
        yield forbidden("metadata.name", "this kind is built in")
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
