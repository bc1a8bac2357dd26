"""Which columns a kind has."""

from apiserver.http.tables.cluster import CLUSTER_COLUMNS
from apiserver.http.tables.columns import AGE, CREATED_AT, NAME, Column
from apiserver.http.tables.custom import defined_columns
from apiserver.http.tables.pods import POD_COLUMNS
from apiserver.http.tables.storage import STORAGE_COLUMNS
from apiserver.http.tables.stored import STORED_COLUMNS
from apiserver.http.tables.workloads import SCALE_COLUMNS, WORKLOAD_COLUMNS
from apiserver.model.kinds import PODS, Kind

_COLUMNS: dict[str, tuple[Column, ...]] = {
    PODS: POD_COLUMNS,
    **WORKLOAD_COLUMNS,
    **CLUSTER_COLUMNS,
    **STORAGE_COLUMNS,
    **STORED_COLUMNS,
}


def columns_of(kind: Kind, version: str, subresource: str = "") -> tuple[Column, ...]:
    if subresource == "scale":
        return SCALE_COLUMNS
    if kind.definition:
        return defined_columns(kind.definition, version)
    is_upstreams = not kind.group or kind.group.endswith(".k8s.io")
    return _COLUMNS.get(kind.resource) or (NAME, CREATED_AT if is_upstreams else AGE)
