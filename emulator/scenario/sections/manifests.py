"""Reads a scenario's Kubernetes objects: inline, in files or in folders. They may be a dump of a real cluster."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from apiserver.model import kinds
from apiserver.model.apis.volcano_kinds import VOLCANO_CONFIG_MAP
from apiserver.model.bootstrap import system_objects
from apiserver.model.input.documents import unwrapped
from apiserver.model.input.fields import Field, suggestion
from apiserver.model.input.yaml_text import read_documents
from apiserver.model.kinds import DEFINITIONS, NAMESPACES, PODS, Kind, Kinds, defined_kind, kind_of
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from emulator.scenario.objects.dumps import implied_by, link_owners
from emulator.scenario.objects.manifest_fields import conformed
from emulator.scenario.source import Source
from emulator.spec.timeline import Manifest

_SUFFIXES = (".yaml", ".yml", ".json")
# These are created first, as other objects depend on them.
_FIRST = (NAMESPACES, DEFINITIONS, kinds.NODES, kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES)


def read_manifests(section: Field, source: Source, listing: Sequence[Field] = ()) -> list[Manifest]:
    """Return the objects of a recording's first `listing` and of the section.

    Those that others depend on come first, and the rest keep their order.
    """
    fields = [*listing, *_objects(section, source)]
    for field in fields:
        _learn_kind(field, source.kinds)
    manifests = [_manifest(field, source) for field in fields]
    # The checkpoints in a dump describe another cluster's scenario.
    manifests = [manifest for manifest in manifests if manifest.request.resource != kinds.CHECKPOINTS]
    _warn_of_stored_kinds(manifests, source)
    link_owners([manifest.request for manifest in manifests])
    system = {(request.resource, request.body["metadata"]["name"]) for request in system_objects()}
    named = {(request.resource, request.body["metadata"].get("name")) for _, request in manifests} | system
    for index, (field, request) in enumerate(list(manifests)):
        if (request.resource, request.body["metadata"].get("name")) in system:
            manifests[index] = Manifest(field, _merge(request.resource, request.body))
        for resource, obj in implied_by(request):
            if (resource, obj["metadata"]["name"]) not in named:
                named.add((resource, obj["metadata"]["name"]))
                manifests.append(Manifest(field, _merge(resource, obj)))
    return sorted(manifests, key=lambda manifest: manifest.request.resource not in _FIRST)


def _objects(field: Field, source: Source) -> Iterator[Field]:
    if isinstance(field.value, list):
        for entry in field.entries():
            yield from _objects(entry, source)
    elif isinstance(field.value, dict):
        yield from unwrapped([field])
    elif field.given:
        path = source.path(field)
        for file in _files_in(path, field, source) if os.path.isdir(path) else [path]:  # noqa: PTH112 (a name may be too long)
            yield from unwrapped(read_documents(file, field))


def _files_in(folder: Path, named_by: Field, source: Source) -> list[Path]:
    """Return a folder's manifest files.

    As with kubectl, the folders below it are not read. `._x.yaml` is skipped, as macOS leaves such a file beside
    x.yaml.
    """
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("._"))
    except OSError as error:
        named_by.fail(f"cannot read {folder}: {error.strerror}")
    files = [path for path in paths if _is_manifest(path)]
    # A gzipped file beside its original is a copy.
    files = [path for path in files if not (path.suffix == ".gz" and path.with_suffix("").exists())]
    below = [path.name for path in paths if path.name[0] != "." and any(map(_is_manifest, path.glob("*")))]
    if below:
        source.warn(named_by, f"the folders in {folder} are not read: {', '.join(below)}. Name each one to read it")
    elif not files:
        source.warn(named_by, f"{folder} has no {' or '.join(_SUFFIXES)} file")
    return files


def _is_manifest(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(_SUFFIXES) and not path.is_dir()


def _learn_kind(field: Field, known: Kinds) -> None:
    """Add the kind that a CustomResourceDefinition defines to `known`.

    Only the fields that are needed to read the kind's objects are checked here. The dry run checks the rest.
    """
    kind = kind_of(field["apiVersion"].text(), field["kind"].text())
    if kind is None or kind.resource != DEFINITIONS:
        return
    spec, names = field["spec"], field["spec"]["names"]
    versions = [
        {"name": each["name"].text(), "served": each["served"].flag(), "storage": each["storage"].flag()}
        for each in spec["versions"].entries() or spec["versions"].fail("is required")
    ]
    words = {"plural": names["plural"].text(), "kind": names["kind"].text()}
    words["singular"] = names["singular"].text(words["kind"].lower())
    outline = {"group": spec["group"].text(), "scope": spec["scope"].text(), "names": words, "versions": versions}
    served = known.get((defined := defined_kind({"spec": outline})).resource)
    if served is None or (served.definition and not served.is_bundled):
        known[defined.resource] = defined


def _kind(field: Field, source: Source) -> Kind:
    api_version, name, known = field["apiVersion"].text(), field["kind"].text(), source.kinds
    if kind := kind_of(api_version, name, known):
        return kind
    for rules in source.rules:
        if rules.refuse_unserved:
            rules.refuse_unserved(field)
    hint = suggestion(f"{api_version} {name}", [f"{kind.api_version} {kind.name}" for kind in known.values()])
    if hint.startswith("Known"):
        hint = "For a custom kind, add its CustomResourceDefinition."
    field["kind"].fail(f"{api_version} {name} is not served. {hint}")


def _manifest(field: Field, source: Source) -> Manifest:
    kind = _kind(field, source)
    if not field["metadata"]["generateName"].given:
        field["metadata"]["name"].text()
    obj = conformed(field, kind, source)
    metadata = obj["metadata"]
    metadata.pop("resourceVersion", None)
    namespace = metadata.setdefault("namespace", "default") if kind.namespaced else ""
    dumped = "uid" in metadata or (kind.resource == PODS and "phase" in obj.get("status", EMPTY))
    if dumped:  # the controllers that would remove the finalizers do not run here
        metadata.pop("finalizers", None)
    version = obj["apiVersion"].rpartition("/")[2]
    return Manifest(field, Request("create", kind.resource, namespace, body=obj, version=version, restore=dumped))


def _merge(resource: str, obj: Obj) -> Request:
    """Return a request that creates the object, or merges into it if it exists already."""
    metadata = {key: value for key, value in obj["metadata"].items() if key in ("name", "labels", "annotations")}
    options = {"fieldManager": "schedlab"}
    return Request(
        "patch", resource, "", metadata["name"], obj | {"metadata": metadata}, "", options, patch_type="apply"
    )


def _warn_of_stored_kinds(manifests: list[Manifest], source: Source) -> None:
    """Warn of the kinds that are stored but not emulated, once, at the first such object."""
    stored = [
        (field, kind)
        for field, request in manifests
        if not (kind := source.kinds[request.resource]).emulated
        and request.body["metadata"].get("name") != VOLCANO_CONFIG_MAP
    ]
    if stored:
        names = ", ".join(dict.fromkeys(kind.name for _, kind in stored))
        source.warn(stored[0][0], f"these kinds are only stored, and have no effect: {names}")
