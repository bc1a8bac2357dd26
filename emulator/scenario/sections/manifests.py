"""Reads a scenario's Kubernetes objects: inline, in files or in folders. They may be a dump of a real cluster."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import ValidationError, convert

from apiserver.model import kinds
from apiserver.model.apis.volcano_kinds import VOLCANO_CONFIG_MAP, VOLCANO_QUEUES
from apiserver.model.bootstrap import system_objects
from apiserver.model.input.documents import unwrapped
from apiserver.model.input.fields import Field, InputError, suggestion
from apiserver.model.input.object_streams import Streamed, read_stream
from apiserver.model.input.text_files import read_text
from apiserver.model.input.yaml_text import documents_in
from apiserver.model.kinds import DEFINITIONS, NAMESPACES, PODS, Kind, Kinds, defined_kind, kind_of
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.schema.api_types import type_of
from emulator.scenario.objects.dump.completion import DumpFacts, complete
from emulator.scenario.objects.dump.devices import in_current_version
from emulator.scenario.objects.dump.trimming import (
    SharedParts,
    calls_out,
    drop_null_times,
    is_left_out,
    selects_nodes_by_device,
    trim,
)
from emulator.scenario.objects.dump.use import PodMetrics
from emulator.scenario.objects.dumps import implied_by, link_owners
from emulator.scenario.objects.manifest_fields import conformed, conformed_plainly
from emulator.scenario.source import Source
from emulator.spec.timeline import Manifest

_METRICS_API = "metrics.k8s.io/v1beta1"
_POD_METRICS = (_METRICS_API, "PodMetrics")
_KUBERNETES_GROUP = re.compile(r"|.*\.k8s\.io")
_SUFFIXES = (".yaml", ".yml", ".json")
_READ_FROM_A_DUMP = (kinds.CONTROLLER_REVISIONS, kinds.SERVICES)  # by controllers, and by the default topology spread
# These are created first, as other objects depend on them.
_FIRST = (NAMESPACES, DEFINITIONS, kinds.NODES, kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES, VOLCANO_QUEUES)


def read_manifests(
    section: Field,
    source: Source,
    listing: Sequence[tuple[Field, Obj]] = (),
    at_start: bool = False,
    pools: Iterable[str] = (),
) -> list[Manifest]:
    """Return the objects of a recording's first `listing` and of the section.

    Those that others depend on come first, and the rest keep their order.

    With `at_start`, the objects are all that exists at time 0 beside the nodes in `pools`, so a dump among them sets
    the run's calendar.
    """
    facts = DumpFacts()
    found: list[Field | Manifest] = [*_listed(listing, source, facts), *_objects(section, source, facts)]
    for field in (each for each in found if isinstance(each, Field)):
        _learn_kind(field, source.kinds)
    read = (_manifest(each, source, facts) if isinstance(each, Field) else each for each in found)
    # The checkpoints in a dump describe another cluster's scenario.
    manifests = [each for each in read if each and each.request.resource != kinds.CHECKPOINTS]
    if at_start:
        manifests += complete(manifests, facts, source, set(pools))
    if left_out := facts.unserved | ({} if at_start else facts.undefined):
        source.warn(
            next(iter(left_out.values())), f"these kinds are not served, and are left out: {', '.join(left_out)}"
        )
    for field in (field for field, request in manifests if request.restore and calls_out(request)):
        source.warn(
            field, "is left out, as its webhooks are those of the dumped cluster. Remove its uid to have them called"
        )
    for field in [f for f, request in manifests if request.restore and selects_nodes_by_device(request)][:1]:
        source.warn(field, "slices with perDeviceNodeSelection are left out, as partitionable devices are not emulated")
    manifests = [each for each in manifests if not (each.request.restore and is_left_out(each.request))]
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
                kind = source.kinds[resource]
                whole = {"apiVersion": kind.api_version, "kind": kind.name, **obj}
                manifests.append(Manifest(field, _merge(resource, whole)))
    return sorted(manifests, key=lambda manifest: manifest.request.resource not in _FIRST)


def _listed(listing: Sequence[tuple[Field, Obj]], source: Source, facts: DumpFacts) -> Iterator[Field | Manifest]:
    known, parts = _known_kinds(source), SharedParts()
    for place, obj in listing:
        if isinstance(read := _streamed(place.source, known, parts, source, Streamed(obj, place.line)), PodMetrics):
            facts.metrics.append(read)
        else:
            yield from read


def _known_kinds(source: Source) -> dict[tuple[str, str], Kind]:
    return {(kind.api_version, kind.name): kind for kind in source.kinds.values() if kind.resource != DEFINITIONS}


def _objects(field: Field, source: Source, facts: DumpFacts) -> Iterator[Field | Manifest]:
    if isinstance(field.value, list):
        for entry in field.entries():
            yield from _objects(entry, source, facts)
    elif isinstance(field.value, dict):
        yield from unwrapped([field])
    elif field.given:
        path = source.path(field)
        for file in _files_in(path, field, source) if os.path.isdir(path) else [path]:  # noqa: PTH112 (a name may be too long)
            objects = _objects_in(file, field, source, facts, may_be_comments=file is not path)
            if not objects and file is path:
                source.warn(field, f"{file} has no objects")
            yield from objects


def _objects_in(
    file: Path, named_by: Field, source: Source, facts: DumpFacts, may_be_comments: bool
) -> list[Field | Manifest]:
    """Return a file's objects. Those of a large dump that need no closer look come as finished manifests."""
    kept, taken = read_stream(file, partial(_streamed, str(file), _known_kinds(source), SharedParts(), source))
    facts.taken += [taken] if taken else []
    if kept is not None:
        facts.metrics += [each for each in kept if isinstance(each, PodMetrics)]
        return [obj for each in kept if isinstance(each, list) for obj in each]
    text = read_text(file, named_by)
    documents = documents_in(text, str(file))
    if not (documents or (may_be_comments and text.strip())):
        raise InputError(
            f"{file}:1: is empty, and Kubernetes objects were expected. Did the command that wrote it fail?"
        )
    return list(unwrapped(documents))


def _streamed(
    file: str, known: dict[tuple[str, str], Kind], parts: SharedParts, source: Source, item: Streamed
) -> PodMetrics | list[Field] | list[Manifest]:
    """Read a well-typed dumped object without the line of each value, which would take ten times the memory."""
    obj, place = item.obj, Field(None, file, item.line)
    with suppress(
        AttributeError, KeyError, OverflowError, TypeError, ValueError
    ):  # the usual reader will say what is wrong
        if (type_ := (obj["apiVersion"], obj["kind"])) == _POD_METRICS:
            return convert(obj, PodMetrics)
        if obj["metadata"]["uid"] and obj["metadata"]["name"]:
            drop_null_times(obj)
            request = _creation(known[type_], conformed_plainly(place, obj, type_of(*type_), source))
            parts.share(request.body)
            return [Manifest(place, request)]
    return list(unwrapped([item.written or Field.of(obj, file, item.line)]))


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


def _kind(field: Field, source: Source) -> Kind | None:
    """Return the object's kind, or None for a dumped object of a kind that only its own cluster serves."""
    api_version, name, known = field["apiVersion"].text(), field["kind"].text(), source.kinds
    if kind := kind_of(api_version, name, known):
        return kind
    for rules in source.rules:
        if rules.refuse_unserved:
            rules.refuse_unserved(field)
    group = api_version.rpartition("/")[0]
    if field["metadata"]["uid"].given or (api_version, name) == ("v1", "ComponentStatus"):
        others = [kind for kind in known.values() if kind.group == group]
        is_real = not others or group.endswith(".k8s.io") or name == "ComponentStatus"
        is_optional = group == "resource.k8s.io"  # the alpha versions of devices differ too much to be converted
        if is_optional or (is_real and not any(kind.name == name and kind.emulated for kind in others)):
            return None
    hint = suggestion(f"{api_version} {name}", [f"{kind.api_version} {kind.name}" for kind in known.values()])
    advice = "For a custom kind, add its CustomResourceDefinition."
    if hint.startswith("Known"):
        hint = advice
    elif "." in group and all(kind.name != name for kind in known.values()):
        hint += f" {advice}"
    field["kind"].fail(f"{api_version} {name} is not served. {hint}")


def _manifest(field: Field, source: Source, facts: DumpFacts) -> Manifest | None:
    """Return the object to create, or note in `facts` an object that only tells something of its dump."""
    if field["apiVersion"].text() == _METRICS_API:
        try:
            facts.metrics += [convert(field.as_object(), PodMetrics)] if field["kind"].text() == "PodMetrics" else []
        except ValidationError as error:
            field.fail(f"not valid PodMetrics: {error}")
        return None
    if (kind := _kind(field := in_current_version(field), source)) is None:
        is_custom = not _KUBERNETES_GROUP.fullmatch(field["apiVersion"].text().rpartition("/")[0])
        (facts.undefined if is_custom else facts.unserved).setdefault(field["kind"].text(), field)
        return None
    if not field["metadata"]["generateName"].given:
        field["metadata"]["name"].text()
    return Manifest(field, _creation(kind, conformed(field, kind, source)))


def _creation(kind: Kind, obj: Obj) -> Request:
    metadata = obj["metadata"]
    metadata.pop("resourceVersion", None)
    namespace = metadata.setdefault("namespace", "default") if kind.namespaced else ""
    dumped = "uid" in metadata or (kind.resource == PODS and "phase" in obj.get("status", EMPTY))
    if dumped:
        trim(kind.resource, obj)
    version = obj["apiVersion"].rpartition("/")[2]
    return Request("create", kind.resource, namespace, body=obj, version=version, restore=dumped)


def _merge(resource: str, obj: Obj) -> Request:
    """Return a request that creates the object, or merges into it if it exists already."""
    metadata = {key: value for key, value in obj["metadata"].items() if key in ("name", "labels", "annotations")}
    return Request("patch", resource, "", metadata["name"], obj | {"metadata": metadata}, patch_type="upsert")


def _warn_of_stored_kinds(manifests: list[Manifest], source: Source) -> None:
    """Warn of the kinds that are stored but not emulated, once, at the first such object."""
    stored = [
        (field, kind)
        for field, request in manifests
        if not (kind := source.kinds[request.resource]).emulated
        and not (request.restore and request.resource in _READ_FROM_A_DUMP)
        and request.body["metadata"].get("name") != VOLCANO_CONFIG_MAP
    ]
    if stored:
        names = ", ".join(dict.fromkeys(kind.name for _, kind in stored))
        source.warn(stored[0][0], f"these kinds are only stored, and have no effect: {names}")
