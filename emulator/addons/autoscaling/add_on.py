"""The HPA, the VPA, KEDA, the Cluster Autoscaler and Karpenter as one add-on."""

from apiserver.model.emulation.named_metrics import METRIC_FEED
from apiserver.model.kinds import PODS
from apiserver.registry.extension import AdmissionPlugin
from emulator.addons.autoscaling.charts import autoscaling_section
from emulator.addons.autoscaling.karpenter.api.dumps import ready_dump
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_POOLS
from emulator.addons.autoscaling.karpenter.api.migration import version_hashes
from emulator.addons.autoscaling.meters.feed import MetricFeed, read_feed
from emulator.addons.autoscaling.meters.meter import AutoscalingMeter
from emulator.addons.autoscaling.scenario_keys import read_karpenter, read_scaling_rules, supply_of
from emulator.addons.autoscaling.server.strategies import STRATEGIES, idle_fields
from emulator.addons.autoscaling.server.vertical_scaling import with_recommendation
from emulator.addons.autoscaling.start import Autoscalers
from emulator.readouts.sources import Reader
from emulator.scenario.add_on import AddOn, ScenarioKey
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules

_VOCABULARY = Vocabulary(
    condition_types={
        "HorizontalPodAutoscaler": words("AbleToScale ScalingActive ScalingLimited"),
        "ScaledObject": words("Ready Active Fallback Paused HPAActive"),
        "ScaledJob": words("Ready Active Paused"),
        "ProvisioningRequest": words("Accepted Provisioned Failed BookingExpired CapacityRevoked"),
        "VerticalPodAutoscaler": words(
            "RecommendationProvided LowConfidence NoPodsMatched FetchingHistory ConfigDeprecated ConfigUnsupported"
        ),
        "NodeClaim": words(
            "Ready Launched Registered Initialized Consolidatable Drifted Drained VolumesDetached InstanceTerminating "
            "ConsistentStateFound DisruptionReason"
        ),
        "NodePool": words("Ready ValidationSucceeded NodeClassReady NodeRegistrationHealthy"),
    },
    reasons=words(
        """
        ReadyForNewScale SucceededGetScale SucceededRescale FailedGetScale FailedUpdateScale ScaleDownStabilized
        ScaleUpStabilized ValidMetricFound ScalingDisabled InvalidSelector AmbiguousSelector DesiredWithinRange
        TooFewReplicas TooManyReplicas ScaleUpLimit ScaleDownLimit FailedGetResourceMetric FailedGetPodsMetric
        FailedGetObjectMetric FailedGetExternalMetric FailedGetContainerResourceMetric ScaledObjectReady
        ScaledObjectCheckFailed ScaledObjectPaused ScaledObjectUnpaused ScalerActive ScalerNotActive ScalerCooldown
        CapacityIsFound CapacityIsNotFound CapacityIsProvisioned CapacityReservationTimeExpired Accepted Expired
        FailedToCreatePods FailedToBookCapacity FailedScaleUp PartialTriggerError FallbackExists NoFallbackFound
        HPAActive ScaledJobReady ScaledJobCheckFailed ScaledJobPaused ScaledJobUnpaused
        TriggerError Launched Registered Initialized Drifted Empty Underutilized NodePoolDrifted
        RequirementsDrifted Consolidatable NodeNotFound StartupTaintsExist NodePoolValidationFailed
        InsufficientCapacityError
        """
    ),
    fields=words(
        """
        recommendation containerRecommendations containerName target uncappedTarget lowerBound upperBound hpaName
        health numberOfFailures triggersActivity isActive triggersTypes
        lastActiveTime originalReplicaCount pausedReplicaCount scaleTargetKind externalMetricNames nodeName providerID
        capacity allocatable nodes resources
        """
    ),
    node_pools=(NODE_POOLS,),
)

AUTOSCALING = AddOn(
    "autoscaling",
    kinds=STRATEGIES,
    admission=[AdmissionPlugin((PODS,), rewrite=with_recommendation)],
    readers=[Reader(METRIC_FEED, "", read_feed)],
    migrations=[version_hashes],
    start=Autoscalers,
    settings=supply_of,
    scenario_keys={"clusterAutoscaler": ScenarioKey(read_scaling_rules), "karpenter": ScenarioKey(read_karpenter)},
    manifest_rules=ManifestRules(idle_fields=idle_fields, ready_dump=ready_dump),
    vocabulary=_VOCABULARY,
    meters=[AutoscalingMeter, MetricFeed],
    sections=[autoscaling_section],
)
