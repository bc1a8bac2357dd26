"""What kube-scheduler 1.34 knows of its own plugins. The plugins here may do the same work at fewer points."""

_FILTER, _SCORE = ("preFilter", "filter"), ("preScore", "score")

EXTENDS = {
    "SchedulingGates": ("preEnqueue",),
    "PrioritySort": ("queueSort",),
    "NodeUnschedulable": ("filter",),
    "NodeName": ("filter",),
    "TaintToleration": ("filter", *_SCORE),
    "NodeAffinity": (*_FILTER, *_SCORE),
    "NodePorts": _FILTER,
    "NodeResourcesFit": (*_FILTER, *_SCORE),
    "VolumeRestrictions": _FILTER,
    "NodeVolumeLimits": _FILTER,
    "VolumeBinding": (*_FILTER, *_SCORE, "reserve", "preBind"),
    "VolumeZone": _FILTER,
    "PodTopologySpread": (*_FILTER, *_SCORE),
    "InterPodAffinity": (*_FILTER, *_SCORE),
    "DynamicResources": ("preEnqueue", *_FILTER, "postFilter", "reserve", "preBind"),
    "DefaultPreemption": ("preEnqueue", "postFilter"),
    "NodeResourcesBalancedAllocation": _SCORE,
    "ImageLocality": ("score",),
    "DefaultBinder": ("bind",),
}

# At the first point of each pair, these plugins read state that they write at the second, and fail without it.
READS_STATE_OF = {
    ("filter", "preFilter"): (
        *("NodePorts", "NodeResourcesFit", "VolumeRestrictions", "VolumeBinding"),
        *("PodTopologySpread", "InterPodAffinity", "DynamicResources"),
    ),
    ("score", "preScore"): ("TaintToleration", "PodTopologySpread", "InterPodAffinity"),
    ("reserve", "preFilter"): ("VolumeBinding", "DynamicResources"),
    ("preBind", "preFilter"): ("VolumeBinding", "DynamicResources"),
    ("preBind", "reserve"): ("VolumeBinding",),
}

REFUSED_IN_PLUGIN_CONFIG = ("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits")
REMOVED = {  # each with the plugin that took over its work
    **dict.fromkeys(REFUSED_IN_PLUGIN_CONFIG, "NodeVolumeLimits"),
    **dict.fromkeys(("SelectorSpread", "DefaultPodTopologySpread"), "PodTopologySpread"),
    **dict.fromkeys(
        ("NodeResourcesLeastAllocated", "NodeResourcesMostAllocated", "RequestedToCapacityRatio"), "NodeResourcesFit"
    ),
    "NodeLabel": "NodeAffinity",
    "ServiceAffinity": "InterPodAffinity",
    "NodePreferAvoidPods": "TaintToleration",
}
