"""The processes of a run, which are the same on both clocks, and the plan that its recorder follows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from apiserver.model.core.heartbeats import HeartbeatTiming
from apiserver.model.emulation.control_plane import EXEMPT_ENGINES
from emulator.addons.built_in import BUILT_IN
from emulator.controllers.base.controller_context import ControllerContext, Start
from emulator.controllers.base.limits import Limits
from emulator.controllers.process import AddOnControllers, Controllers
from emulator.runtime.loading import add_ons_of
from emulator.scenario.installed import load_add_on
from emulator.scenario.sections.schedulers import names_under
from emulator.spec.plan import Plan
from emulator.spec.scenario import Scenario
from emulator.spec.timeline import swaps_of
from kubelet.fleet import Fleet
from kubelet.link import KubeletTimings
from schedulers.model import Processes
from schedulers.process.deployment import deploy, replicas_of


def processes_of(
    scenario: Scenario, heartbeat: HeartbeatTiming, elapsed: float = 0.0, share_history: bool = False
) -> Processes:
    """Return the run's processes. `elapsed` is the emulated time of a resumed cluster's earlier runs."""
    limits, kinds, controllers = _limits_of(scenario), add_ons_of(scenario).kinds, list(_add_on_controllers(scenario))
    kubelets = KubeletTimings(scenario.latency.start, scenario.control_plane.kubelet, limits.exempt)
    fleet = partial(Fleet, timings=kubelets, heartbeat=heartbeat, elapsed=elapsed)
    shared_watch = scenario.latency.watch if share_history else None
    return {
        **{f"kubelets/{n}" if n else "kubelets": partial(fleet, number=n) for n in range(heartbeat.fleets)},
        "controllers": partial(Controllers, kinds=kinds, limits=limits, heartbeat=heartbeat, add_ons=controllers),
        **deploy(scenario.concurrency, scenario.schedulers, scenario.nodes, swaps_of(scenario.timeline), shared_watch),
    }


def _limits_of(scenario: Scenario) -> Limits:
    exempt = (name for each in scenario.schedulers if each.engine in EXEMPT_ENGINES for name in names_under(each))
    return Limits(scenario.control_plane, frozenset(exempt), scenario.latency.request.mean)


def _add_on_controllers(scenario: Scenario) -> Iterator[AddOnControllers]:
    add_ons = add_ons_of(scenario)
    references = {add_on.name: reference for reference, add_on in add_ons.own.items()}
    for add_on in add_ons.all:
        if start := add_on.start:
            if reference := references.get(add_on.name):  # a user's function cannot be sent to another process
                start = partial(_start_by_reference, reference)
            if add_on.job_admission:
                start = partial(_start_with_job_kinds, tuple(add_ons.own), start)
            by_key = {key: scenario.settings[key] for key in add_on.scenario_keys}
            yield AddOnControllers(add_on.name, start, add_on.settings(scenario) if add_on.settings else by_key)


def _start_with_job_kinds(references: tuple[str, ...], start: Start, shared: ControllerContext) -> None:
    start(replace(shared, job_kinds=BUILT_IN.with_own(references).job_kinds))


def _start_by_reference(reference: str, shared: ControllerContext) -> None:
    add_on = load_add_on(reference)
    assert add_on.start
    add_on.start(shared)


def plan_of(scenario: Scenario, clock: str) -> Plan:
    traits = scenario.concurrency.traits
    return Plan(
        seed=scenario.seed,
        clock=clock,
        model=scenario.concurrency.model,
        prevents_clashes=traits.one_turn or traits.checks_bindings or traits.uses_offers,
        warmup=scenario.warmup,
        last_step=max(
            [0.0, *(step.at for step in scenario.timeline), *(line.at or 0.0 for line in scenario.expectations)]
        ),
        until=scenario.latest_end,
        cooldown_from=scenario.duration if scenario.cooldown else None,
        replicas_asked={spec.name: spec.replicas for spec in scenario.schedulers},
        replicas={spec.name: [replica.name for replica in replicas_of(spec)] for spec in scenario.schedulers},
        scheduler_of={name: spec.name for spec in scenario.schedulers for name in names_under(spec)},
        metrics=scenario.metrics,
        calendar=scenario.calendar,
        outsiders=[outsider.name for outsider in scenario.outsiders],
        workloads=[workload.name for workload in scenario.workloads if not workload.prefill],
        traces={workload.name: workload.trace_rows for workload in scenario.workloads if workload.trace_rows},
        add_ons=[each.name for each in add_ons_of(scenario).own.values()],
    )
