"""The default plugins, a file each, in upstream's order and with upstream's weights."""

_FILES = {
    "SchedulingGates": "scheduling_gates",
    "PrioritySort": "priority_sort",
    "NodeUnschedulable": "node_unschedulable",
    "NodeName": "node_name",
    "TaintToleration": "taint_toleration",
    "NodeAffinity": "node_affinity",
    "NodePorts": "node_ports",
    "NodeResourcesFit": "node_resources_fit",
    "VolumeRestrictions": "volume_restrictions",
    "NodeVolumeLimits": "node_volume_limits",
    "VolumeBinding": "volume_binding",
    "VolumeZone": "volume_zone",
    "PodTopologySpread": "pod_topology_spread",
    "InterPodAffinity": "inter_pod_affinity",
    "DynamicResources": "dynamic_resources",
    "DefaultPreemption": "default_preemption",
    "NodeResourcesBalancedAllocation": "balanced_allocation",
    "ImageLocality": "image_locality",
    "DefaultBinder": "default_binder",
    "GangScheduling": "gang_scheduling",
}
_OPTIONAL = {"Coscheduling": "coscheduling"}
_WEIGHTS = {"TaintToleration": 3, "NodeAffinity": 2, "PodTopologySpread": 2, "InterPodAffinity": 2}

ENTRY_POINTS = "schedlab.kube_plugins"
BUILT_IN = {name: f"{__name__}.{file}:{name}" for name, file in (_FILES | _OPTIONAL).items()}
DEFAULTS = {name: _WEIGHTS.get(name, 1) for name in _FILES}  # those that are on, with their weights
