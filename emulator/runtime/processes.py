"""The processes of a run, which are the same on both clocks, and the plan that its recorder follows."""

from functools import partial

from apiserver.model.core.heartbeats import HeartbeatTiming
from apiserver.model.emulation.control_plane import EXEMPT_ENGINES
from emulator.addons.autoscaling.supply import Supply
from emulator.controllers.base.limits import Limits
from emulator.controllers.process import Controllers
from emulator.scenario.sections.schedulers import names_under
from emulator.spec.plan import Plan
from emulator.spec.scenario import Scenario
from emulator.spec.timeline import swaps_of
from kubelet.fleet import Fleet
from kubelet.link import KubeletTimings
from schedulers.model import Processes
from schedulers.process.deployment import deploy, replicas_of


def processes_of(scenario: Scenario, heartbeat: HeartbeatTiming, elapsed: float = 0.0) -> Processes:
    """Return the run's processes. `elapsed` is the emulated time of a resumed cluster's earlier runs."""
    limits = _limits_of(scenario)
    kubelets = KubeletTimings(scenario.latency.start, scenario.control_plane.kubelet, limits.exempt)
    return {
        "kubelets": partial(Fleet, timings=kubelets, heartbeat=heartbeat, elapsed=elapsed),
        "controllers": partial(Controllers, supply=_supply_of(scenario), limits=limits, heartbeat=heartbeat),
        **deploy(scenario.concurrency, scenario.schedulers, scenario.nodes, swaps_of(scenario.timeline)),
    }


def _limits_of(scenario: Scenario) -> Limits:
    exempt = (name for each in scenario.schedulers if each.engine in EXEMPT_ENGINES for name in names_under(each))
    return Limits(scenario.control_plane, frozenset(exempt), scenario.latency.request.mean)


def _supply_of(scenario: Scenario) -> Supply:
    """Return the node supply, with what the node autoscalers need to know about the schedulers."""
    traits, schedulers = scenario.concurrency.traits, scenario.schedulers
    silent = (name for each in schedulers if traits.uses_offers or each.engine != "kube" for name in names_under(each))
    batch = (name for each in schedulers if each.engine in ("slurm", "lsf", "yarn") for name in names_under(each))
    told_by_job = () if traits.uses_offers else tuple(batch)
    replicas = [replica for each in schedulers for replica in replicas_of(each)]
    partitions = (replicas, scenario.nodes) if traits.sliced else None
    return scenario.supply._replace(bypassed=tuple(silent), told_by_job=told_by_job, partitions=partitions)


def plan_of(scenario: Scenario, clock: str) -> Plan:
    return Plan(
        seed=scenario.seed,
        clock=clock,
        model=scenario.concurrency.model,
        warmup=scenario.warmup,
        until=scenario.latest_end,
        cooldown_from=scenario.duration if scenario.cooldown else None,
        replicas_asked={spec.name: spec.replicas for spec in scenario.schedulers},
        replicas={spec.name: [replica.name for replica in replicas_of(spec)] for spec in scenario.schedulers},
        metrics=scenario.metrics,
        outsiders=[outsider.name for outsider in scenario.outsiders],
        workloads=[workload.name for workload in scenario.workloads if not workload.prefill],
    )
