"""The scenario's own part in a run."""

from apiserver.client.context import Context
from emulator.checkpoints import Checkpoints, Position
from emulator.scenario.play.submitter import Submitter
from emulator.scenario.play.timeline import TimelinePlayer
from emulator.spec.scenario import Scenario


class Player:
    """Submits the workloads and follows the timeline."""

    def __init__(
        self, context: Context, scenario: Scenario, may_be_held_up: bool = True, position: Position | None = None
    ) -> None:
        """With a `position`, it goes on from there and keeps checkpoints."""
        self._checkpoints = Checkpoints(context, position)
        self._context, self._scenario, self._may_be_held_up = context, scenario, may_be_held_up

    async def start(self) -> None:
        latency = self._scenario.latency.request.mean if self._may_be_held_up else None
        await Submitter(
            self._context, self._scenario.workloads, self._scenario.duration, latency, self._checkpoints
        ).start()
        await TimelinePlayer(self._context, self._scenario.timeline, self._checkpoints).start()
