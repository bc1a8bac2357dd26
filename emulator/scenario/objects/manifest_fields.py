"""Checks a manifest or a template against the fields of its kind, and names the line of each mistake."""

from apiserver.model.input.fields import Field, suggestion
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj
from apiserver.model.schema.api_types import OBJECT_META, element_of, members, type_of
from apiserver.model.schema.conformance import Path, WrongTypeError, conform
from emulator.scenario.objects.typed_objects import field_at, typed_manifest
from emulator.scenario.source import Source


def conformed(manifest: Field, kind: Kind, source: Source) -> Obj:
    """Return the object as the API server would take it. An unknown field gets a warning, a wrong type an error."""
    api_version = manifest["apiVersion"].text()
    typed = typed_manifest(manifest, api_version, kind, source)
    return _warn_of_idle_fields(
        manifest, check_fields(manifest, typed, type_of(api_version, kind.name), source), source
    )


def conformed_plainly(place: Field, obj: Obj, type_: str | None, source: Source) -> Obj:
    """Do as `conformed` does for an object whose values have no lines. Raises WrongTypeError."""
    return _warn_of_idle_fields(place, _known_fields(place, obj, type_, source), source)


def check_fields(written: Field, obj: Obj, type_: str | None, source: Source) -> Obj:
    """Return `obj` without its unknown fields, and warn of each."""
    try:
        return _known_fields(written, obj, type_, source)
    except WrongTypeError as error:
        field_at(written, error.path).fail(error.cause)


def _known_fields(written: Field, obj: Obj, type_: str | None, source: Source) -> Obj:
    known, unknown = conform(obj, type_)
    is_dumped = bool(unknown) and "uid" in known.get("metadata", ())
    for path in unknown:
        # A newer cluster has the same unknown field in all its objects of a kind.
        if not is_dumped or source.is_first(f"unknown {type_} {[step for step in path if isinstance(step, str)]}"):
            hint = suggestion(str(path[-1]), members(_owner(type_, path) if type_ else OBJECT_META))
            source.warn(field_at(written, path), f"unknown field, which has no effect. {hint}")
    return dict(known)


def _warn_of_idle_fields(written: Field, obj: Obj, source: Source) -> Obj:
    for rules in source.rules:
        for path, why in rules.idle_fields(obj) if rules.idle_fields else ():
            source.warn(field_at(written, path), why)
    return obj


def _owner(type_: str, path: Path) -> str:
    """Return the type in which the path's last step is unknown."""
    for step in path[:-1]:
        type_ = type_[2:] if type_ != element_of(type_) else members(type_)[str(step)].type
    return type_
