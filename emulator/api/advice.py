"""`advise`: the highest arrival rate of each model and replica count."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsInt

from apiserver.model.input.fields import Field, InputError
from apiserver.model.run_errors import RunError
from emulator.api.arguments import Code, Overrides, assignments, listed, names_in, plain, plain_scenario, warn
from emulator.api.results import Shown
from emulator.api.workers import executor
from emulator.display.advice_table import advice_table
from emulator.display.blocks import Block
from emulator.experiments.advice.objective import Objective
from emulator.experiments.advice.search import answer, failures_in, pose
from emulator.scenario.loading import ScenarioLike
from emulator.scenario.sections.schedulers import MAX_REPLICAS
from emulator.spec.result import Figures

if TYPE_CHECKING:
    from pandas import DataFrame


class Advice(Shown, list[Figures]):
    """The rows that `schedlab advise -o json` prints, best first."""

    def __init__(self, rows: Iterable[Figures], blocks: Iterable[Block]) -> None:
        super().__init__(rows)
        self._shown = list(blocks)

    def frame(self) -> "DataFrame":
        from emulator.spec.frames import frame_of_records

        return frame_of_records([{k: v for k, v in row.items() if k != "seeds"} for row in self], ("limit", "error"))

    def __str__(self) -> str:
        return self.to_text()

    def _blocks(self) -> Iterable[Block]:
        return self._shown


def advise(
    scenario: ScenarioLike,
    objective: Any = "p90=30s",
    *,
    replicas: Iterable[SupportsInt] | SupportsInt = (1, 2, 4),
    models: Sequence[Code] = (),
    workloads: Sequence[str] = (),
    schedulers: Sequence[str] = (),
    seeds: SupportsInt = 1,
    seed: SupportsInt | None = None,
    overrides: Overrides = (),
    workers: SupportsInt | None = None,
    ray_address: str | None = None,
) -> Advice:
    """Rank models and replica counts by the highest arrival rate that keeps a time-to-start objective.

    `objective` is as for `--objective`, or the p90 as a timedelta or in seconds. An empty choice of models, workloads
    or schedulers means all.
    """
    counts = [Field.of(each, "replicas").integer(least=1, most=MAX_REPLICAS) for each in listed(replicas, "replicas")]
    if not counts:
        raise InputError("replicas: needs at least one count")
    limit = plain(objective, "objective")
    chosen = names_in(models, "models"), names_in(workloads, "workloads"), names_in(schedulers, "schedulers")
    question = pose(
        plain_scenario(scenario),
        Objective.parse(limit if isinstance(limit, str) else f"{limit}s"),
        counts,
        plain(seeds, "seeds"),
        assignments(overrides, seed),
        *chosen,
    )
    warn(*question.warnings)
    inputs = [question.scenario, [each.overrides for each in question.candidates]]
    with executor(workers, ray_address, inputs) as execute:
        rows = answer(question, execute)
    if len(failures := failures_in(rows)) == len(rows):
        raise RunError(f"every search {failures[0]}")
    warn(*failures)
    return Advice(map(Figures, rows), [advice_table(question, rows, max(counts)), *failures])
