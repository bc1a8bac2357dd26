"""What the configurations of scheduler-plugins 0.34 and Koordinator 1.8 name beyond what the plugins here do."""

# The cell counts an assumed pod, so these plugins need no Reserve. A Reservation is no pod here, and is never bound.
IMPLIED = {
    "CapacityScheduling": ("reserve",),
    "NodeResourcesAllocatable": (),
    "ElasticQuota": ("reserve",),
    "LoadAwareScheduling": ("reserve",),
    "Reservation": ("postFilter", "reserve", "preBind", "bind"),
}

NOT_EMULATED = {  # each with what follows from that
    "NodeResourceTopologyMatch": "nodes have no NUMA zones",
    "NodeNUMAResource": "nodes have no NUMA zones, and no pod is pinned to CPUs",
    "DeviceShare": "Koordinator's device resources count as plain extended resources",
    "SchedulingHint": "pods' hints are ignored",
    "DefaultPreBind": "each plugin writes its own annotations",
    "NodeResourcesFitPlus": "it adds nothing to the scores",
    "ScarceResourceAvoidance": "it adds nothing to the scores",
}

KOORDINATOR_ONLY = {("Coscheduling", point) for point in ("preEnqueue", "preScore", "score", "preBind", "postBind")}
OTHER_COSCHEDULING = (
    "Koordinator's Coscheduling is not emulated, so that of scheduler-plugins runs, with its own PodGroup and label"
)

IDLE_ARGUMENTS = {
    "Coscheduling": (
        *("defaultTimeout", "controllerWorkers", "skipCheckScheduleCycle", "enablePreemption"),
        *("awareNetworkTopology", "defaultMatchPolicy"),
    ),
    "ElasticQuota": ("enableQueueHint", "quotaSnapshotUpdateInterval", "hookPlugins"),
    "Reservation": (
        *("enablePreemption", "minCandidateNodesPercentage", "minCandidateNodesAbsolute", "controllerWorkers"),
        *("gcDurationSeconds", "gcIntervalSeconds", "disableGarbageCollection", "resyncIntervalSeconds"),
        "preAllocationConfig",
    ),
}
