"""The component that plays a scenario during a run."""

from apiserver.client.context import Context
from emulator.checkpoints import Checkpoints, Position
from emulator.scenario.play.drains.steps import DrainPlayer
from emulator.scenario.play.replay import ReplayPlayer
from emulator.scenario.play.submitter import Submitter
from emulator.scenario.play.timeline import TimelinePlayer
from emulator.spec.scenario import Scenario


class Player:
    """Replays a recording, submits the workloads and follows the timeline."""

    def __init__(
        self, context: Context, scenario: Scenario, may_be_held_up: bool = True, position: Position | None = None
    ) -> None:
        """With a `position`, the player resumes from there and keeps checkpoints.

        `may_be_held_up` says that a fault may delay a submission.
        """
        self._checkpoints = Checkpoints(context, position)
        self._context, self._scenario, self._may_be_held_up = context, scenario, may_be_held_up

    async def start(self) -> None:
        latency = self._scenario.latency.request.mean if self._may_be_held_up else None
        context, scenario, checkpoints = self._context, self._scenario, self._checkpoints
        if scenario.replay:
            steps = len(scenario.timeline)
            await ReplayPlayer(context.named("replay"), scenario.replay, scenario.kinds, checkpoints, steps).start()
        await Submitter(context.named("submitter"), scenario.workloads, scenario.duration, latency, checkpoints).start()
        await TimelinePlayer(context.named("timeline"), scenario.timeline, scenario.kinds, checkpoints).start()
        await DrainPlayer(context.named("timeline"), scenario.timeline, checkpoints).start()
