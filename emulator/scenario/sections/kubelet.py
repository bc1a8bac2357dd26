"""Reads a pool's `kubelet:`, which has KubeletConfiguration's own field names."""

from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources, format_amount, format_resources
from emulator.scenario.source import Source
from kubelet.config import EFFECTIVE_FIELDS, EFFECTIVE_GATES, IDLE_SIGNALS, KubeletConfig, read_config

# Upstream's other fields are accepted with a warning, so that a real configuration can be pasted in.
_IDLE_FIELDS = """
    address authentication authorization cgroupDriver cgroupRoot cgroupsPerQOS clusterDNS
    clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxFiles containerLogMaxSize
    containerLogMaxWorkers containerLogMonitorInterval containerRuntimeEndpoint contentType cpuManagerPolicy
    cpuManagerPolicyOptions cpuManagerReconcilePeriod enableContentionProfiling enableControllerAttachDetach
    enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler
    enableSystemLogQuery enforceNodeAllocatable eventBurst eventRecordQPS failCgroupV1 fileCheckFrequency hairpinMode
    healthzBindAddress healthzPort httpCheckFrequency imageGCHighThresholdPercent imageGCLowThresholdPercent
    imageMaximumGCAge imageMinimumGCAge imagePullCredentialsVerificationPolicy imageServiceEndpoint iptablesDropBit
    iptablesMasqueradeBit kernelMemcgNotification kubeAPIBurst kubeAPIQPS kubeReservedCgroup kubeletCgroups
    localStorageCapacityIsolation logging makeIPTablesUtilChains maxOpenFiles memoryManagerPolicy
    nodeLeaseDurationSeconds nodeStatusMaxImages nodeStatusReportFrequency nodeStatusUpdateFrequency oomScoreAdj podCIDR
    podLogsDir podPidsLimit port preloadedImagesVerificationAllowlist protectKernelDefaults providerID qosReserved
    readOnlyPort registerNode registryBurst registryPullQPS reservedMemory
    resolvConf rotateCertificates runOnce runtimeRequestTimeout seccompDefault serverTLSBootstrap
    showHiddenMetricsForVersion shutdownGracePeriod shutdownGracePeriodByPodPriority shutdownGracePeriodCriticalPods
    singleProcessOOMKill staticPodPath staticPodURL staticPodURLHeader streamingConnectionIdleTimeout syncFrequency
    systemCgroups systemReservedCgroup tlsCertFile tlsCipherSuites tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy
    topologyManagerPolicyOptions topologyManagerScope tracing userNamespaces volumePluginDir volumeStatsAggPeriod
""".split()  # noqa: SIM905
_BY_SIGNAL = ("evictionHard", "evictionSoft", "evictionSoftGracePeriod", "evictionMinimumReclaim")


def read_kubelet(pool: Field, source: Source) -> tuple[KubeletConfig, Obj]:
    """Return the pool's configuration, and those of the given fields that have an effect."""
    fields = pool["kubelet"].only(
        *EFFECTIVE_FIELDS, "apiVersion", "kind", "failSwapOn", "registerWithTaints", *_IDLE_FIELDS
    )
    config = read_config(fields)
    idle = [
        *(given for key, given in fields.items() if key in _IDLE_FIELDS),
        *(given for gate, given in fields["featureGates"].items() if gate not in EFFECTIVE_GATES),
        *(fields[key][signal] for key in _BY_SIGNAL for signal in IDLE_SIGNALS),
        *(fields[key]["pid"] for key in ("kubeReserved", "systemReserved")),
    ]
    for given in filter(lambda each: each.given, idle):
        source.warn(given, "is not emulated, and has no effect")
    if fields["memoryThrottlingFactor"].given and not config.throttling_factor:
        source.warn(fields["memoryThrottlingFactor"], "has no effect without featureGates.MemoryQoS")
    if config.limited_swap and not pool["swap"].given:
        source.warn(fields["memorySwap"], "has no effect unless the pool has `swap`, such as swap: 4Gi")
    if pool["swap"].given and not config.limited_swap:
        source.warn(pool["swap"], "has no effect without kubelet.memorySwap.swapBehavior: LimitedSwap")
    if pool["swap"].given and fields["failSwapOn"].flag(False):
        fields["failSwapOn"].fail("a kubelet would not start on this pool, which has swap. Set it to false")
    return config, {key: given.plain() for key, given in fields.items() if key in EFFECTIVE_FIELDS}


def node_resources(given: Resources, config: KubeletConfig, fields: Field) -> Obj:
    """Return a Node's `capacity` and `allocatable`."""
    capacity = {"pods": 0} | given | {"pods": config.pod_capacity(given)}
    allocatable = config.allocatable(capacity)
    for name, amount in allocatable.items():
        if amount < 0:
            cause = f"reserves more {name} than the node has ({format_amount(name, capacity[name])})"
            fields.fail(f"{cause}. Lower the reservations and eviction thresholds, or raise the capacity")
    return {"capacity": format_resources(capacity), "allocatable": format_resources(allocatable)}
