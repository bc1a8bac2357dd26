"""What the recorder is told about a run."""

from msgspec import Struct

from apiserver.model.emulation.named_metrics import Metric
from emulator.spec.figures import TraceRows

LAST_CALENDAR = 32_503_680_000  # the year 3000, which leaves any run room before timestamps end


class Plan(Struct):
    """The facts about a run that the meters need. The live recorder's journal stores these fields."""

    seed: int | None = None
    clock: str = "real"
    model: str | None = None
    prevents_clashes: bool = False  # the model never lets two schedulers give out one device
    warmup: float = 0.0
    until: float | None = None  # the latest end of the run, including the cooldown
    cooldown_from: float | None = None  # the end of `duration`, if the run may go on after it
    replicas: dict[str, list[str]] = {}  # by scheduler
    replicas_asked: dict[str, int] = {}  # by scheduler; a model may run fewer
    scheduler_of: dict[str, str] = {}  # by each value of spec.schedulerName that a scheduler answers to
    outsiders: list[str] = []  # schedulers that the user runs
    workloads: list[str] = []
    traces: dict[str, TraceRows] = {}  # by workload
    files: bool = True  # False if only the figures are wanted
    metrics: list[Metric] = []
    add_ons: list[str] = []  # the names of the user's add-ons, which the API server must have loaded
    elapsed: float = 0.0  # seconds of the scenario that earlier starts have played; its curves go on from there
    calendar: float | None = None  # the date of time 0 as Unix time, if it is not the clock's own
    last_step: float = 0.0  # the time of the last step of the timeline, or of the last `at` in `expect`

    def measures(self, time: float) -> bool:
        """Return whether the time is between the warm-up and the cooldown."""
        return self.warmup <= time and (self.cooldown_from is None or time <= self.cooldown_from)

    def measured_until(self, end: float) -> float:
        return end if self.cooldown_from is None else min(end, self.cooldown_from)
