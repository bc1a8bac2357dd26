"""The built-in plugins, one in each file. They are listed here in upstream's order, with upstream's weights."""

_FILES = {
    "SchedulingGates": "scheduling_gates",
    "PrioritySort": "priority_sort",
    "NodeUnschedulable": "nodes.node_unschedulable",
    "NodeName": "nodes.node_name",
    "TaintToleration": "nodes.taint_toleration",
    "NodeAffinity": "nodes.node_affinity",
    "NodePorts": "nodes.node_ports",
    "NodeResourcesFit": "resources.node_resources_fit",
    "VolumeRestrictions": "volumes.volume_restrictions",
    "NodeVolumeLimits": "volumes.node_volume_limits",
    "VolumeBinding": "volumes.volume_binding",
    "VolumeZone": "volumes.volume_zone",
    "PodTopologySpread": "pod_topology_spread",
    "InterPodAffinity": "inter_pod_affinity",
    "DynamicResources": "resources.dynamic_resources",
    "DefaultPreemption": "default_preemption",
    "NodeResourcesBalancedAllocation": "resources.balanced_allocation",
    "ImageLocality": "nodes.image_locality",
    "DefaultBinder": "default_binder",
    "GangScheduling": "gangs.gang_scheduling",
}
_OPTIONAL = {
    "Coscheduling": "gangs.coscheduling",
    "CapacityScheduling": "quotas.capacity_scheduling",
    "NodeResourcesAllocatable": "resources.node_resources_allocatable",
    "ElasticQuota": "quotas.elastic_quota",
    "LoadAwareScheduling": "load.load_aware_scheduling",
    "Reservation": "reservations.reservation",
    "GpuBestFit": "gpus.gpu_best_fit",
    "GpuFragmentation": "gpus.gpu_fragmentation",
    "GpuRandom": "gpus.gpu_random",
}
_WEIGHTS = {"TaintToleration": 3, "NodeAffinity": 2, "PodTopologySpread": 2, "InterPodAffinity": 2}

ENTRY_POINTS = "schedlab.kube_plugins"
BUILT_IN = {name: f"{__name__}.{file}:{name}" for name, file in (_FILES | _OPTIONAL).items()}
DEFAULTS = {name: _WEIGHTS.get(name, 1) for name in _FILES}  # the weights of the plugins that are on by default
# These put pods of their own in the cell or must hear of its every change, so their replicas share no history.
WITH_OWN_CELL = ("ElasticQuota", "Reservation")
