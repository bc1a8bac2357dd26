"""The Go types of kubescheduler.config.k8s.io/v1, as of kube-scheduler 1.34."""

from apiserver.model.core.affinity import PREFERRED, REQUIRED
from schedulers.engines.kube.config.decoding import (
    BOOL,
    BYTES,
    DURATION,
    FLOAT32,
    INT32,
    INT64,
    STRING,
    GoType,
    Pointer,
)
from schedulers.engines.kube.framework.plugin import POINTS

API_VERSION = "kubescheduler.config.k8s.io/v1"
MULTI_POINT = "multiPoint"

_TYPE_META = {"apiVersion": STRING, "kind": STRING}
_PLUGINS = [{"name": STRING, "weight": INT32}]
_PROFILE = {
    "schedulerName": Pointer(STRING),
    "percentageOfNodesToScore": Pointer(INT32),
    "plugins": {point: {"enabled": _PLUGINS, "disabled": _PLUGINS} for point in (MULTI_POINT, *POINTS)},
    "pluginConfig": [{"name": STRING, "args": None}],
}
_EXTENDER = {
    **dict.fromkeys(("urlPrefix", "filterVerb", "prioritizeVerb", "preemptVerb", "bindVerb"), STRING),
    **dict.fromkeys(("enableHTTPS", "nodeCacheCapable", "ignorable"), BOOL),
    "weight": INT64,
    "httpTimeout": DURATION,
    "managedResources": [{"name": STRING, "ignoredByScheduler": BOOL}],
    "tlsConfig": {
        "insecure": BOOL,
        **dict.fromkeys(("serverName", "certFile", "keyFile", "caFile"), STRING),
        **dict.fromkeys(("certData", "keyData", "caData"), BYTES),
    },
}
CONFIGURATION: GoType = {
    **_TYPE_META,
    "profiles": [_PROFILE],
    "extenders": [_EXTENDER],
    **dict.fromkeys(("percentageOfNodesToScore", "parallelism"), Pointer(INT32)),
    **dict.fromkeys(("podInitialBackoffSeconds", "podMaxBackoffSeconds"), Pointer(INT64)),
    **dict.fromkeys(("delayCacheUntilActive", "enableProfiling", "enableContentionProfiling"), Pointer(BOOL)),
    "leaderElection": {
        "leaderElect": Pointer(BOOL),
        **dict.fromkeys(("resourceLock", "resourceName", "resourceNamespace"), STRING),
        **dict.fromkeys(("leaseDuration", "renewDeadline", "retryPeriod"), DURATION),
    },
    "clientConnection": {
        "qps": FLOAT32,
        "burst": INT32,
        **dict.fromkeys(("kubeconfig", "acceptContentTypes", "contentType"), STRING),
    },
}

_RESOURCES = [{"name": STRING, "weight": INT64}]
_SHAPE = [{"utilization": INT32, "score": INT32}]
_REQUIREMENTS = [{"key": STRING, "operator": STRING, "values": [STRING]}]
_NODE_TERM = {"matchExpressions": _REQUIREMENTS, "matchFields": _REQUIREMENTS}
_CONSTRAINT = {
    **dict.fromkeys(("maxSkew", "minDomains"), INT32),
    **dict.fromkeys(("topologyKey", "whenUnsatisfiable"), STRING),
    **dict.fromkeys(("nodeAffinityPolicy", "nodeTaintsPolicy"), Pointer(STRING)),
    "matchLabelKeys": [STRING],
    "labelSelector": None,
}
_ARGUMENTS: dict[str, dict[str, GoType]] = {
    "DefaultPreemption": dict.fromkeys(("minCandidateNodesPercentage", "minCandidateNodesAbsolute"), Pointer(INT32)),
    "DynamicResources": {"filterTimeout": Pointer(DURATION)},
    "InterPodAffinity": {"hardPodAffinityWeight": Pointer(INT32), "ignorePreferredTermsOfExistingPods": BOOL},
    "NodeAffinity": {
        "addedAffinity": {
            REQUIRED: {"nodeSelectorTerms": [_NODE_TERM]},
            PREFERRED: [{"weight": INT32, "preference": _NODE_TERM}],
        }
    },
    "NodeResourcesBalancedAllocation": {"resources": _RESOURCES},
    "NodeResourcesFit": {
        "ignoredResources": [STRING],
        "ignoredResourceGroups": [STRING],
        "scoringStrategy": {"type": STRING, "resources": _RESOURCES, "requestedToCapacityRatio": {"shape": _SHAPE}},
    },
    "PodTopologySpread": {"defaultConstraints": [_CONSTRAINT], "defaultingType": STRING},
    "VolumeBinding": {"bindTimeoutSeconds": Pointer(INT64), "shape": _SHAPE},
}
ARGUMENTS: dict[str, GoType] = {name: _TYPE_META | fields for name, fields in _ARGUMENTS.items()}  # by plugin
