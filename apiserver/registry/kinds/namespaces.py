"""The strategy of Namespaces, which have a name label and finalizers in their spec."""

from apiserver.model import kinds
from apiserver.model.kinds import KINDS
from apiserver.model.objects import Obj, merge_patch
from apiserver.model.values.names import (
    dns_label_fault,
)
from apiserver.registry.admission.namespaces import check_deletable
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    text,
)
from apiserver.registry.strategy import Deletion, Strategy, Subresource

_FINALIZER = "kubernetes"
_NAME_LABEL = "kubernetes.io/metadata.name"


def _with_name_label(namespace: Obj, old: Obj | None = None) -> Obj:
    return dict(merge_patch(namespace, {"metadata": {"labels": {_NAME_LABEL: namespace["metadata"].get("name", "")}}}))


def _prepare(namespace: Obj, old: Obj | None) -> Obj:
    namespace = _with_name_label(namespace)
    if old:
        return {**namespace, "spec": old["spec"]}
    finalizers = list(dict.fromkeys((*namespace["spec"].get("finalizers", ()), _FINALIZER)))
    return {**merge_patch(namespace, {"spec": {"finalizers": finalizers}}), "status": {"phase": "Active"}}


_DELETION = Deletion(
    returns_object=True,
    allows_collection=False,
    check=check_deletable,
    is_held=lambda namespace: bool(namespace["spec"].get("finalizers")),
    terminating_status={"phase": "Terminating"},
)
STRATEGIES = (
    Strategy(
        KINDS[kinds.NAMESPACES],
        later_defaults=_with_name_label,
        prepare=_prepare,
        prepare_status=_with_name_label,
        name_fault=dns_label_fault,
        subresources={"finalize": Subresource(lambda sent, old: {**old, "spec": sent["spec"]})},
        deletion=_DELETION,
        check_stored=lambda namespace: namespace["metadata"]["labels"],
        columns=(NAME, text("Status", "status.phase"), AGE),
    ),
)
