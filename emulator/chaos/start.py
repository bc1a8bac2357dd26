"""Sets chaos going for a scenario, on either clock."""

from apiserver.client.context import Context
from emulator.chaos.director import Director
from emulator.chaos.objects import FaultObjects
from emulator.chaos.stage import Stage
from emulator.chaos.targets import Targets
from emulator.chaos.timeline import TimelineFaults
from emulator.checkpoints import Checkpoints, Position
from emulator.spec.scenario import Scenario
from schedulers.deployment import seats_of


async def start_chaos(
    context: Context, stage: Stage, scenario: Scenario, processes: list[str], position: Position | None = None
) -> Director:
    """The context's client must be beyond the reach of faults on links."""
    seats = seats_of(scenario.concurrency, scenario.schedulers)
    outsiders = [outsider.name for outsider in scenario.outsiders]
    director = Director(context, stage, Targets(context.client, processes, seats, outsiders))
    faults = TimelineFaults(context.clock, director, Checkpoints(context, position), scenario.timeline)
    await director.nodes.lift_leftovers(faults.still_struck())
    faults.start()
    await FaultObjects(context, director).start()
    return director
