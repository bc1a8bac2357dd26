"""Volcano's built-in plugins, one in each file."""

_NAMES = ("priority", "gang", "conformance", "overcommit", "drf", "predicates", "proportion", "nodeorder", "binpack")

ENTRY_POINTS = "schedlab.volcano_plugins"
BUILT_IN = {name: f"{__name__}.{name}:{name.capitalize()}" for name in _NAMES}
NOT_EMULATED = (
    *("capacity", "cdp", "deviceshare", "extender", "network-topology-aware", "nodegroup", "numa-aware", "pdb"),
    *("rescheduling", "resource-strategy-fit", "resourcequota", "sla", "task-topology", "tdm", "usage"),
)
