"""Who takes part in a run. Both runtimes start these, and nothing else."""

from functools import partial

from apiserver.client.context import Context
from emulator.controllers.autoscaling.supply import Supply
from emulator.controllers.roster import Controllers
from emulator.controllers.submitter import Submitter
from emulator.controllers.timeline import TimelinePlayer
from emulator.measure.plan import Plan
from emulator.scenario.scenario import Scenario
from emulator.scenario.schedulers import names_under
from emulator.scenario.timeline import swaps_of
from kubelet.fleet import Fleet
from schedulers.deployment import Processes, deploy, replicas_of


def processes_of(scenario: Scenario) -> Processes:
    return {
        "kubelets": partial(Fleet, start_latency=scenario.latency.start),
        "controllers": partial(Controllers, supply=_supply_of(scenario)),
        **deploy(scenario.concurrency, scenario.schedulers, scenario.nodes, swaps_of(scenario.timeline)),
    }


def _supply_of(scenario: Scenario) -> Supply:
    model, schedulers = scenario.concurrency.model, scenario.schedulers
    silent = (
        name for each in schedulers if model == "two-level" or each.engine != "kube" for name in names_under(each)
    )
    replicas = [replica for each in schedulers for replica in replicas_of(each)]
    partitions = (replicas, scenario.nodes) if model == "partitioned" else None
    return scenario.supply._replace(bypassed=tuple(silent), partitions=partitions)


class Player:
    """The scenario's own part: it submits the workloads and follows the timeline."""

    def __init__(self, context: Context, scenario: Scenario, may_be_held_up: bool = True) -> None:
        self._context, self._scenario, self._may_be_held_up = context, scenario, may_be_held_up

    async def start(self) -> None:
        latency = self._scenario.latency.request if self._may_be_held_up else None
        await Submitter(self._context, self._scenario.workloads, self._scenario.duration, latency).start()
        await TimelinePlayer(self._context, self._scenario.timeline).start()


def plan_of(scenario: Scenario, clock: str) -> Plan:
    return Plan(
        seed=scenario.seed,
        clock=clock,
        model=scenario.concurrency.model,
        warmup=scenario.warmup,
        until=scenario.duration,
        replicas={spec.name: [replica.name for replica in replicas_of(spec)] for spec in scenario.schedulers},
        metrics=scenario.metrics,
        outsiders=[outsider.name for outsider in scenario.outsiders],
        workloads=[workload.name for workload in scenario.workloads if not workload.prefill],
    )
