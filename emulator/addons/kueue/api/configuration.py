"""Kueue's Configuration: a scenario's `kueue:`, which is stored as `spec.kueue` of the ClusterSettings."""

from fractions import Fraction
from typing import NamedTuple

from apiserver.model.cluster_settings import NAME
from apiserver.model.input.fields import Field
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import key_fault
from apiserver.model.values.quantity import parse_quantity
from apiserver.model.values.selectors import Requirement, Selector, label_selector

FINAL_SHARE = "LessThanOrEqualToFinalShare"
INITIAL_SHARE = "LessThanInitialShare"
JOB_FRAMEWORK = "batch/job"
POD_FRAMEWORKS = ("pod", "deployment", "statefulset")

_KEYS = (
    *("apiVersion", "kind", "namespace", "manageJobsWithoutQueueName", "managedJobsNamespaceSelector"),
    *("waitForPodsReady", "fairSharing", "integrations", "resources", "featureGates"),
)
# These keys set up Kueue's process, and affect no decision.
_PROCESS_KEYS = (
    *("health", "metrics", "webhook", "leaderElection", "controller", "clientConnection"),
    *("internalCertManagement", "pprofBindAddress", "tls", "visibilityServer"),
)
_IDLE_KEYS = ("multiKueue", "admissionFairSharing", "objectRetentionPolicies", "queueVisibility")
_GATES = _NO_PODS_READY, _EXACT_REASONS = "DisableWaitForPodsReady", "UnadmittedWorkloadsObservability"


class WaitForPodsReady(NamedTuple):
    """The settings of `waitForPodsReady`. Times are in seconds."""

    timeout: float
    recovery_timeout: float  # 0 means no limit
    block_admission: bool
    requeues_by_eviction_time: bool
    backoff_limit: int | None
    backoff_base: int
    backoff_max: int


class Transformation(NamedTuple):
    """What each unit of a requested resource counts as."""

    outputs: dict[str, Fraction]
    multiply_by: str
    replaces: bool


class Accounting(NamedTuple):
    """How requests are turned into the use of quota."""

    excluded: tuple[str, ...]  # prefixes
    transformations: dict[str, Transformation]  # by input
    ignores_undeclared: bool  # a resource that the queue does not cover is free


class Configuration(NamedTuple):
    """The parts of Kueue's Configuration that affect its decisions."""

    frameworks: tuple[str, ...]  # the kinds of workload that are managed; empty for all
    manages_unlabelled: bool  # workloads that name no queue are managed too
    namespaces: Selector
    wait_for_pods_ready: WaitForPodsReady | None
    fair_strategies: tuple[str, ...]  # empty without fair sharing
    accounting: Accounting
    device_resources: dict[str, str]  # the name under which quota counts the devices of each DeviceClass
    has_exact_reasons: bool  # otherwise a waiting Workload is only Pending, Inadmissible or Waiting

    def reason(self, exact: str, plain: str) -> str:
        return exact if self.has_exact_reasons else plain

    def covers(self, framework: str, names_a_queue: bool) -> bool:
        """Return whether Kueue manages a workload of this kind, in a namespace that it manages."""
        if not (names_a_queue or self.manages_unlabelled):
            return False
        return framework in self.frameworks if self.frameworks else names_a_queue or framework not in POD_FRAMEWORKS


def stored_configuration(settings: dict[str, Obj]) -> Configuration:
    """Read the Configuration from the ClusterSettings objects, which `settings` has by name."""
    spec = settings.get(NAME, EMPTY).get("spec")
    return read_configuration(Field.of(spec.get("kueue") if isinstance(spec, dict) else None, "spec.kueue"))


def read_configuration(section: Field) -> Configuration:
    section.only(*_KEYS, *_PROCESS_KEYS, *_IDLE_KEYS)["kind"].choice(("Configuration",), "Configuration")
    listed = tuple(entry.text() for entry in section["integrations"]["frameworks"].entries())
    resources = section["resources"].only(
        "excludeResourcePrefixes", "transformations", "deviceClassMappings", "quotaCheckStrategy"
    )
    waiting = _wait_for_pods_ready(section["waitForPodsReady"])
    return Configuration(
        frameworks=listed,
        manages_unlabelled=section["manageJobsWithoutQueueName"].flag(),
        namespaces=_namespaces(section),
        wait_for_pods_ready=None if section["featureGates"][_NO_PODS_READY].flag() else waiting,
        fair_strategies=_fair_strategies(section["fairSharing"]),
        accounting=_accounting(resources),
        device_resources=_device_resources(resources["deviceClassMappings"]),
        has_exact_reasons=section["featureGates"][_EXACT_REASONS].flag(True),
    )


def idle_settings(section: Field) -> list[Field]:
    """Return the given settings that would matter to Kueue and have no effect here."""
    resources = section["resources"]
    fields = [section[key] for key in _IDLE_KEYS]
    fields += [field for gate, field in section["featureGates"].items() if gate not in _GATES]
    fields += [each["sources"] for each in resources["deviceClassMappings"].entries()]
    fields += [field for key, field in section["integrations"].items() if key != "frameworks"]
    return [field for field in fields if field.given]


def _accounting(resources: Field) -> Accounting:
    transformations: dict[str, Transformation] = {}
    for entry in resources["transformations"].entries():
        name = entry.only("input", "strategy", "multiplyBy", "outputs")["input"].text()
        if name in transformations:
            entry["input"].fail("is the input of an earlier transformation")
        transformations[name] = Transformation(
            {output: factor.read(parse_quantity) for output, factor in entry["outputs"].items()},
            entry["multiplyBy"].text(""),
            entry["strategy"].choice(("Retain", "Replace"), "Retain") == "Replace",
        )
    strategy = resources["quotaCheckStrategy"].choice(("BlockUndeclared", "IgnoreUndeclared"), "BlockUndeclared")
    excluded = tuple(entry.text() for entry in resources["excludeResourcePrefixes"].entries())
    return Accounting(excluded, transformations, strategy == "IgnoreUndeclared")


def _device_resources(mappings: Field) -> dict[str, str]:
    by_class: dict[str, str] = {}
    for mapping in mappings.entries():
        name = mapping.only("name", "deviceClassNames", "sources")["name"].text()
        if fault := key_fault(name) or (name in by_class.values() and "is used by an earlier mapping"):
            mapping["name"].fail(fault)
        for entry in mapping["deviceClassNames"].entries() or mapping["deviceClassNames"].fail("needs a class"):
            if entry.text() in by_class:
                entry.fail(f"this class is mapped to {by_class[entry.text()]} already")
            by_class[entry.text()] = name
    return by_class


def _namespaces(section: Field) -> Selector:
    field = section["managedJobsNamespaceSelector"].only("matchLabels", "matchExpressions")
    if not field.given:
        own = section["namespace"].text("kueue-system")
        return (Requirement("kubernetes.io/metadata.name", "NotIn", ("kube-system", own)),)
    expressions = [
        {
            "key": entry.only("key", "operator", "values")["key"].text(),
            "operator": entry["operator"].choice(("In", "NotIn", "Exists", "DoesNotExist")),
            "values": [value.text() for value in entry["values"].entries()],
        }
        for entry in field["matchExpressions"].entries()
    ]
    return label_selector({"matchLabels": field["matchLabels"].labels(), "matchExpressions": expressions})


def _wait_for_pods_ready(field: Field) -> WaitForPodsReady | None:
    field.only("enable", "timeout", "recoveryTimeout", "blockAdmission", "requeuingStrategy")
    if not field["enable"].flag(True):
        return None
    strategy = field["requeuingStrategy"].only(
        "timestamp", "backoffLimitCount", "backoffBaseSeconds", "backoffMaxSeconds"
    )
    timeout = field["timeout"].duration(1800.0) or field["timeout"].fail("must be greater than 0")
    return WaitForPodsReady(
        timeout=timeout,
        recovery_timeout=field["recoveryTimeout"].duration(timeout),
        block_admission=field["blockAdmission"].flag(),
        requeues_by_eviction_time=strategy["timestamp"].choice(("Eviction", "Creation"), "Eviction") == "Eviction",
        backoff_limit=strategy["backoffLimitCount"].integer() if strategy["backoffLimitCount"].given else None,
        backoff_base=strategy["backoffBaseSeconds"].integer(60, most=2**31 - 1),
        backoff_max=strategy["backoffMaxSeconds"].integer(3600, most=2**31 - 1),
    )


def _fair_strategies(field: Field) -> tuple[str, ...]:
    if not (field.only("enable", "preemptionStrategies").given and field["enable"].flag(True)):
        return ()
    both = (FINAL_SHARE, INITIAL_SHARE)
    listed = tuple(entry.choice(both) for entry in field["preemptionStrategies"].entries())
    if len(listed) > 1 and listed != both:
        field["preemptionStrategies"].fail(f"must be one strategy, or {FINAL_SHARE} and then {INITIAL_SHARE}")
    return listed or both
