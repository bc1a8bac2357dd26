"""What the upstream backend cannot do. Each such setting is refused by name, before anything is started."""

from collections.abc import Iterator
from dataclasses import fields

from apiserver.client.outbound import allowed_hosts, why_not_allowed
from apiserver.model import kinds
from apiserver.model.core.gpus.values import GPU_MILLI, WHOLE
from apiserver.model.emulation.fault import NODE_KINDS
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import Kinds
from apiserver.model.requests import Request
from apiserver.model.values.quantity import GPU
from emulator.runtime.loading import add_ons_of, load_scenario
from emulator.runtime.options import LiveOptions
from emulator.spec.scenario import Scenario
from emulator.spec.workload import Workload
from schedulers.engines.kube.plugins import BUILT_IN, DEFAULTS
from schedulers.process.deployment import leader_groups_of
from schedulers.settings import DEFAULT_MODEL, Remedies, SchedulerSpec

SIGNALS = ("kill", "pause")  # the faults that can be injected into a real program

_STATIC_PROVISIONER = "kubernetes.io/no-provisioner"
_WHY_UNSUPPORTED = {
    kinds.HPAS: "it has no metrics API",
    "apiservices.apiregistration.k8s.io": "it has no network for Services",
    kinds.DEFINITIONS: "it plays built-in kinds only",
}
_REMEDY_KEYS = {
    "best_of": "bestOf",
    "fallbacks": "fallbacks",
    "own_slice_first": "ownSliceFirst",
    "refresh_interval": "refresh",
    "conflict_pause": "conflictPause",
}


def refuse_unsupported(scenario: Scenario) -> None:
    """Raise InputError, with a line for each setting that the upstream backend cannot honour."""
    lines = [f"{place}: the upstream backend cannot {what}" for place, what in dict.fromkeys(_unsupported(scenario))]
    if lines:
        raise InputError("\n".join(lines))


def refuse_live_options(options: LiveOptions) -> None:
    for name in (field.name for field in fields(options) if field.name != "state_dir"):
        if getattr(options, name) != getattr(LiveOptions(), name):
            raise InputError(f"--{name.replace('_', '-')}: does not go with the upstream backend")


def notes_on_idle_times(scenario: Scenario) -> list[str]:
    """Return a note on the scenario's latencies and think times, which the real programs ignore.

    Such times are not refused, as `calibrate` may have measured them from those very programs.
    """
    usual = load_scenario({"controlPlane": scenario.document["controlPlane"]})
    idle = [
        f"latency.{key}"
        for key in ("request", "watch")
        if getattr(scenario.latency, key) != getattr(usual.latency, key)
    ]
    if any(each.think_time != usual.schedulers[0].think_time for each in scenario.schedulers):
        idle.append("thinkTime")
    return (
        [f"The real programs take their own time, whatever the scenario gives for {', '.join(idle)}."] if idle else []
    )


def _unsupported(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Yield the place of each unsupported setting, with the words that follow "the upstream backend cannot"."""
    if (model := scenario.concurrency.model) != DEFAULT_MODEL:
        yield "concurrency.model", f"run {model}: Kubernetes' own model is {DEFAULT_MODEL}"
    for outsider in scenario.outsiders:
        yield outsider.place, "wait for an external scheduler. Run it on a cluster of yours, with `schedlab nodes`"
    for scheduler in scenario.schedulers:
        for key, what in _unsupported_in_scheduler(scheduler):
            yield f"schedulers.{scheduler.name}.{key}", what
    groups = leader_groups_of(scenario.concurrency, scenario.schedulers)
    elections = [group.election for group in groups if group.election]
    if len({(each.namespace, each.lease) for each in elections}) < len(elections):
        yield "schedulers", "run two schedulers whose leaderElection names one Lease: chance would pick the leader"
    yield from (
        (key, "run this add-on") for key in ("metrics", "addOns", *scenario.settings) if scenario.document.get(key)
    )
    yield from ((f"nodes.{group.name}.autoscale", "run the Cluster Autoscaler") for group in scenario.node_groups)
    if not any(GPU_MILLI in (node.raw.get("status") or {}).get("allocatable", ()) for node in scenario.nodes):
        for workload in (each for each in scenario.workloads if not each.prefill and _shares_gpus(each)):
            yield f"workloads.{workload.name}", f"place a share of a GPU unless the nodes' capacity has {GPU_MILLI}"
    served = add_ons_of(scenario).kinds
    for request in scenario.setup:
        if request.resource != kinds.CLUSTER_SETTINGS:
            yield from (("manifests", what) for what in _unsupported_in_object(request, served))
    for step in scenario.timeline:
        if step.swaps:
            yield step.place, "`configure` a running kube-scheduler"
        elif (fault := step.fault) and fault.target.kind not in NODE_KINDS and fault.verb not in SIGNALS:
            yield step.place, f"{fault.verb} {fault.target}: a real program can only be killed or paused"
        yield from ((step.place, what) for request in step.requests for what in _unsupported_in_object(request, served))


def _shares_gpus(workload: Workload) -> bool:
    drawn = [each[GPU] for each in (workload.requests, workload.limits) if GPU in each]
    if drawn or GPU_MILLI in workload.requests | workload.limits:
        return not drawn or any(not each.is_in_multiples_of(WHOLE) for each in drawn)
    return any(job.requests.get(GPU, 0) % WHOLE for job in workload.trace or ())


def _unsupported_in_scheduler(scheduler: SchedulerSpec) -> Iterator[tuple[str, str]]:
    if scheduler.engine != "kube":
        yield "engine", f"run the {scheduler.engine} engine: it has kube-scheduler alone"
        return
    if scheduler.replicas > 1 and not scheduler.sharded:
        yield "sharding", "run replicas with `sharding: none`: the API does not show which of them bound a pod"
    if scheduler.standbys:
        yield "standbys", "run standbys: the API does not show which process holds a Lease"
    for name, key in _REMEDY_KEYS.items():
        if getattr(scheduler.concurrency.remedies, name) != getattr(Remedies(), name):
            yield key, "do this: kube-scheduler has no such setting"
    for profile in scheduler.config.profiles.values():
        for name, (source, _) in profile.plugins.items():
            if name not in DEFAULTS or source != BUILT_IN[name]:
                yield "config", f"run the plugin {name}: it is not one of kube-scheduler's"


def _unsupported_in_object(request: Request, served: Kinds) -> Iterator[str]:
    kind, body = served.get(request.resource), request.body or {}
    if kind is None or request.resource in _WHY_UNSUPPORTED:
        reason = _WHY_UNSUPPORTED.get(request.resource, _WHY_UNSUPPORTED[kinds.DEFINITIONS])
        yield f"take {request.resource}: {reason}"
    elif kind.is_bundled or kind.group == "schedlab":
        yield f"take a {kind.name} of {kind.group}: that is no part of Kubernetes"
    elif request.restore and request.resource != kinds.NODES:
        yield f"restore a {kind.name} from a dump: kube-apiserver would give it a new UID and status"
    elif kind.name == "StorageClass" and body.get("provisioner", _STATIC_PROVISIONER) != _STATIC_PROVISIONER:
        yield f"run the provisioner {body['provisioner']}"
    elif request.resource in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS):
        for webhook in body.get("webhooks") or ():
            url = (webhook.get("clientConfig") or {}).get("url")
            if why := why_not_allowed(url, allowed_hosts()) if url else "it has no network for Services":
                yield f"call the webhook {webhook.get('name')}: {why}"
