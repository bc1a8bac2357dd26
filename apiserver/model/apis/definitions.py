"""Builds a CustomResourceDefinition with only the parts that are needed to serve its kind."""

from collections.abc import Sequence

from apiserver.model.objects import Obj


def column(name: str, path: str, type_: str = "string", wide: bool = False) -> Obj:
    return {"name": name, "jsonPath": path, "type": type_, "priority": int(wide)}


AGE = column("Age", ".metadata.creationTimestamp", "date")


def definition(
    resource: str,
    kind: str,
    version: str,
    columns: Sequence[Obj] = (),
    short: str = "",
    cluster: bool = False,
    status: bool = True,
    scale: Sequence[str] = (),
    older: Sequence[str] = (),
) -> Obj:
    """Return a definition. `resource` is the plural and the group. `short` has the short names, between spaces.

    `scale` has the paths of the wanted replicas, the present replicas and the selector. `older` has more versions.
    """
    plural, _, group = resource.partition(".")
    subresources: Obj = {"status": {}} if status else {}
    if scale:
        subresources["scale"] = dict(
            zip(("specReplicasPath", "statusReplicasPath", "labelSelectorPath"), scale, strict=True)
        )
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "subresources": subresources,
        "additionalPrinterColumns": list(columns),
    }
    versions = [served, *(served | {"name": each, "storage": False} for each in older)]
    names = {"plural": plural, "singular": kind.lower(), "kind": kind, "shortNames": short.split()}
    spec = {"group": group, "scope": "Cluster" if cluster else "Namespaced", "names": names, "versions": versions}
    return {"metadata": {"name": resource}, "spec": spec}
