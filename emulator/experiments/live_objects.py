"""Lists the objects of any live cluster for `explain` and `capacity`. It only reads."""

from collections.abc import Callable, Iterable

from apiserver.model.kinds import NAMESPACES, NODES, PODS, Kind
from apiserver.model.objects import Obj
from apiserver.model.run_errors import RunError
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.recording.discovery import Discovery
from emulator.runtime.upstream.api.access import ClusterAccess
from emulator.runtime.upstream.api.reader import ClusterReader, ReadError


async def list_objects(access: ClusterAccess, resources: Iterable[str], warn: Callable[[str], None]) -> list[Obj]:
    """Return the namespaces, nodes, pods and `resources`. Raises RunError if nodes or pods cannot be read."""
    reader, objects = ClusterReader(access), list[Obj]()
    try:
        await (discovery := Discovery(reader)).start()
        for resource in dict.fromkeys((NAMESPACES, NODES, PODS, *resources)):
            try:
                if resource in BUILT_IN.kinds and (kind := await discovery.served(BUILT_IN.kinds[resource])):
                    objects += await _listed(reader, kind)
            except ReadError as error:
                if resource in (NODES, PODS) or error.code not in (403, 404):
                    raise RunError(f"cannot read the {resource} of {reader.url}: {error}") from None
                warn(f"the answer takes no account of {resource}, which could not be read: {error}")
    except ReadError as error:
        raise RunError(f"cannot read {reader.url}: {error}") from None
    finally:
        await reader.close()
    return objects


async def _listed(reader: ClusterReader, kind: Kind) -> list[Obj]:
    objects: list[Obj] = []
    async for page in reader.pages(kind):
        if page.is_first:  # a list that has expired begins anew
            objects.clear()
        for each in page.objects:
            each["metadata"].pop("managedFields", None)
            objects.append({"apiVersion": kind.api_version, "kind": kind.name} | each)
    return objects
