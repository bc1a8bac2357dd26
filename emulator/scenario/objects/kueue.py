"""The `kueue:` section, and what is particular to Kueue's manifests."""

from apiserver.model.input.documents import only_document
from apiserver.model.input.fields import Field
from apiserver.model.input.yaml_text import read_documents
from apiserver.model.kueue.configuration import idle_settings, read_configuration
from apiserver.model.kueue.names import API_VERSION, GROUP
from apiserver.model.objects import Obj
from apiserver.model.schema.conformance import Path
from emulator.scenario.source import Source

_PARTIAL_ADMISSION = f"{GROUP}/job-min-parallelism"


def read_kueue(section: Field, source: Source) -> tuple[Obj | None, Field]:
    """Return Kueue's Configuration, given inline or as a file, and its `clientConnection`."""
    if isinstance(section.value, str):
        path = source.path(section)
        section = only_document(read_documents(path, section), str(path), "Configuration")
    read_configuration(section)
    for field in idle_settings(section):
        source.warn(field, "is not emulated, and has no effect")
    plain: Obj | None = section.plain()
    return plain, section["clientConnection"].only("qps", "burst")


def refuse_other_versions(manifest: Field) -> None:
    given = manifest["apiVersion"].text()
    if given.startswith(f"{GROUP}/") and given != API_VERSION:
        manifest["apiVersion"].fail(
            f"{given} is not served: Kueue is emulated at {API_VERSION} only. Change the apiVersion, and in a "
            "ClusterQueue rename `cohort` to `cohortName`, and the flavorFungibility values Borrow and Preempt "
            "to MayStopSearch"
        )


def idle_kueue_fields(obj: Obj) -> list[tuple[Path, str]]:
    if _PARTIAL_ADMISSION in obj["metadata"].get("annotations", ()):
        return [(("metadata", "annotations", _PARTIAL_ADMISSION), "has no effect: partial admission is not emulated")]
    if obj["apiVersion"] != API_VERSION:
        return []
    from apiserver.model.kueue.fields import idle_fields

    return list(idle_fields(obj))
