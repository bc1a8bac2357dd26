"""The `kueue:` section, and what is particular to Kueue's manifests."""

from apiserver.model.emulation.control_plane import RateLimit, with_client_connection
from apiserver.model.input.documents import only_document
from apiserver.model.input.fields import Field
from apiserver.model.input.yaml_text import read_documents
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.schema.conformance import Path
from emulator.addons.kueue.api.configuration import idle_settings, read_configuration
from emulator.addons.kueue.api.fields import idle_fields
from emulator.addons.kueue.api.names import API_VERSION, GROUP
from emulator.scenario.source import Source

RATE_LIMIT = RateLimit(300.0, 500)  # for all of Kueue, since its version 0.19

_IDLE_TAGS = {
    f"{GROUP}/elastic-job": "a job that changes size is queued again",
    f"{GROUP}/pod-group-fast-admission": "the group waits for all its members",
    f"{GROUP}/pod-group-pod-index-label": "the members' ranks do not choose their domains",
    f"{GROUP}/prebuilt-workload-name": "the job gets a Workload of its own",
}


def read_kueue(section: Field, source: Source) -> Obj | None:
    """Return Kueue's Configuration, which is given inline or as a file."""
    if isinstance(section.value, str):
        path = source.path(section)
        section = only_document(read_documents(path, section), str(path), "Configuration")
    read_configuration(section)
    for field in idle_settings(section):
        source.warn(field, "is not emulated, and has no effect")
    with_client_connection(RATE_LIMIT, section["clientConnection"].only("qps", "burst"))
    plain: Obj | None = section.plain()
    return plain


def refuse_other_versions(manifest: Field) -> None:
    given = manifest["apiVersion"].text()
    if given.startswith(f"{GROUP}/") and given != API_VERSION:
        manifest["apiVersion"].fail(
            f"{given} is not served: Kueue is emulated at {API_VERSION} only. Change the apiVersion, and in a "
            "ClusterQueue rename `cohort` to `cohortName`, and the flavorFungibility values Borrow and Preempt "
            "to MayStopSearch"
        )


def idle_kueue_fields(obj: Obj) -> list[tuple[Path, str]]:
    if obj["apiVersion"] == API_VERSION:
        return list(idle_fields(obj))
    metadata = obj.get("metadata") or EMPTY
    return [
        (("metadata", part, key), f"has no effect: {instead}")
        for part in ("labels", "annotations")
        for key, instead in _IDLE_TAGS.items()
        if key in (metadata.get(part) or EMPTY) and "uid" not in metadata  # Kueue itself tags a dump's pods so
    ]
