"""Volcano's built-in plugins, one in each file."""

_NAMES = (
    *("priority", "gang", "conformance", "pdb", "cdp", "sla", "overcommit", "drf", "predicates", "proportion"),
    *("capacity", "nodeorder", "binpack"),
)

ENTRY_POINTS = "schedlab.volcano_plugins"
BUILT_IN = {name: f"{__name__}.{name}:{name.capitalize()}" for name in _NAMES}
NOT_EMULATED = (
    *("deviceshare", "extender", "network-topology-aware", "nodegroup", "numa-aware", "rescheduling"),
    *("resource-strategy-fit", "resourcequota", "task-topology", "tdm", "usage"),
)
