"""Sets chaos going for a scenario, on either clock."""

from apiserver.client.context import Context
from emulator.chaos.director import Director
from emulator.chaos.objects import FaultObjects
from emulator.chaos.stage import Stage
from emulator.chaos.targets import Targets
from emulator.scenario.scenario import Scenario
from schedulers.deployment import seats_of


async def start_chaos(context: Context, stage: Stage, scenario: Scenario, processes: list[str]) -> Director:
    """The context's client must be beyond the reach of faults on links."""
    seats = seats_of(scenario.concurrency, scenario.schedulers)
    outsiders = [outsider.name for outsider in scenario.outsiders]
    director = Director(context, stage, Targets(context.client, processes, seats, outsiders))
    await director.nodes.lift_leftovers()
    for step in scenario.timeline:
        if step.fault:
            director.play_later(step.at, step.name, step.fault)
    await FaultObjects(context, director).start()
    return director
