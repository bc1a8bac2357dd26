"""Starts chaos for a scenario, on either clock."""

from apiserver.client.context import Context
from emulator.chaos.injector import FaultInjector
from emulator.chaos.objects import FaultObjects
from emulator.chaos.stage import Stage
from emulator.chaos.targets import Targets
from emulator.chaos.timeline import TimelineFaults
from emulator.checkpoints import Checkpoints, Position
from emulator.spec.scenario import Scenario
from schedulers.process.deployment import leader_groups_of


async def start_chaos(
    context: Context, stage: Stage, scenario: Scenario, processes: list[str], position: Position | None = None
) -> FaultInjector:
    """Schedule the timeline's faults and watch Fault objects. Faults on links must not affect the context's client."""
    leader_groups = leader_groups_of(scenario.concurrency, scenario.schedulers)
    outsiders = [outsider.name for outsider in scenario.outsiders]
    injector = FaultInjector(context, stage, Targets(context.client, processes, leader_groups, outsiders))
    faults = TimelineFaults(context.clock, injector, Checkpoints(context, position), scenario.timeline)
    await injector.nodes.lift_leftovers(faults.still_struck())
    faults.start()
    await FaultObjects(context, injector).start()
    return injector
