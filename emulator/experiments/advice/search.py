"""For each model and replica count, the highest arrival rate that keeps an objective in the steady state."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from apiserver.model.input.fields import Field, InputError
from apiserver.model.objects import Obj
from emulator.experiments.advice.ceiling import Ceiling, find_ceiling
from emulator.experiments.advice.load import Load, arrival_rate
from emulator.experiments.advice.objective import Objective
from emulator.experiments.cautions import Variant, gather_warnings
from emulator.measure.meter import rounded
from emulator.measure.statistics.intervals import interval
from emulator.runtime.loading import load_scenario
from emulator.runtime.ray.tasks import Executor, Failure
from emulator.scenario.loading import ScenarioLike
from schedulers.concurrency import MODELS, read_model

NOT_REACHED = "not reached"


@dataclass(eq=False)
class Candidate:
    """One model at one replica count, and the ceilings that were found for it."""

    model: str
    one_turn: bool  # whether the model runs one replica however many are asked for
    replicas: int
    overrides: list[str]
    ceilings: dict[int, Ceiling] = field(default_factory=dict)  # by seed
    error: str | None = None


@dataclass(frozen=True)
class Question:
    """What `schedlab advise` is asked, after its input has been checked."""

    scenario: ScenarioLike
    objective: Objective
    workloads: list[str]  # whose arrivals are scaled
    rate: float  # of those workloads together, in jobs a second
    seeds: range
    candidates: list[Candidate]
    warnings: list[str]


def pose(
    scenario: ScenarioLike,
    objective: Objective,
    replicas: Sequence[int],
    seeds: int = 1,
    overrides: Sequence[str] = (),
    models: Sequence[str] = (),
    workloads: Sequence[str] = (),
    schedulers: Sequence[str] = (),
) -> Question:
    """Check the command's input. An empty choice of models, workloads or schedulers means all. Raises InputError."""
    base = load_scenario(scenario, overrides)
    rates = {each.name: rate for each in base.workloads if (rate := arrival_rate(each, base.duration))}
    if not rates:
        raise InputError("advise raises the arrival rate, and no workload has one. Give a workload `arrivals`")
    scaled, names = _chosen(workloads, list(rates), "--workload"), [each.name for each in base.schedulers]
    replicated = [names.index(name) for name in _chosen(schedulers, names, "--scheduler")]
    Load.of(base, scaled)  # refuses jobs that never end
    candidates = []
    for model in dict.fromkeys(models or MODELS):
        if ":" not in model:  # so that a misspelt name is blamed on the flag
            read_model(Field(model, "--model"), Path())
        under_model = [*overrides, f"concurrency.model={model}"]
        concurrency = load_scenario(scenario, under_model).concurrency
        for count in [1] if concurrency.traits.one_turn else sorted(set(replicas)):
            changes = [*under_model, *(f"schedulers.{index}.replicas={count}" for index in replicated)]
            candidates.append(Candidate(concurrency.model, concurrency.traits.one_turn, count, changes))
    variants = [
        Variant(
            f"model={each.model} replicas={each.replicas}",
            each.model,
            each.overrides[len(overrides) :],
            load_scenario(scenario, each.overrides).warnings,
        )
        for each in candidates
    ]
    warnings = [warning for _, warning in gather_warnings(variants)]
    tried = range(base.seed, base.seed + Field(seeds, "--seeds").integer(least=1, most=1000))
    return Question(scenario, objective, scaled, sum(rates[name] for name in scaled), tried, candidates, warnings)


def answer(question: Question, execute: Executor, on_search: Callable[[], None] = lambda: None) -> list[Obj]:
    """Search each candidate's ceiling, and return a row for each: highest rate first, then fewest replicas."""
    searches = [(candidate, seed) for seed in question.seeds for candidate in question.candidates]

    def calls() -> Iterator[Callable[[], Ceiling]]:
        for candidate, seed in searches:
            scenario = load_scenario(question.scenario, [*candidate.overrides, f"seed={seed}"])
            yield partial(find_ceiling, Load.of(scenario, question.workloads), question.objective)

    for index, outcome in execute(calls()):
        candidate, seed = searches[index]
        if isinstance(outcome, Failure):
            candidate.error = outcome.cause
        else:
            candidate.ceilings[seed] = outcome
        on_search()
    rows = [_row(candidate, question.rate) for candidate in question.candidates]
    rows.sort(key=lambda row: (row["factor"] is None, -(row["factor"] or 0), row["replicas"]))
    return [{"rank": rank, **row} for rank, row in enumerate(rows, 1)]


def failures_in(rows: list[Obj]) -> list[str]:
    return [f"failed: {row['model']}, {row['replicas']} replicas: {row['error']}" for row in rows if row["error"]]


def _chosen(given: Sequence[str], known: Sequence[str], flag: str) -> list[str]:
    """Return the names that a flag gives, or all the known ones if it gives none."""
    return list(dict.fromkeys(Field(name, flag).choice(known) for name in given) or known)


def _row(candidate: Candidate, today: float) -> Obj:
    """Return the candidate's row of the answer. `today` is the scenario's own arrival rate."""
    ceilings = dict(sorted(candidate.ceilings.items()))
    factor = interval(each.kept for each in ceilings.values())[0] if ceilings else None
    rate, half = interval(each.kept * today for each in ceilings.values()) if ceilings else (None, None)
    limits = [each.limit for each in ceilings.values() if each.limit]
    name = Counter(limit.name for limit in limits).most_common(1)[0][0] if limits else NOT_REACHED
    shown = next((limit for limit in limits if limit.name == name), None)
    return {
        "model": candidate.model,
        "replicas": candidate.replicas,
        "rate": rounded(rate),
        "interval": rounded(half),
        "factor": rounded(factor),
        "atLeast": any(each.missed is None for each in ceilings.values()),
        "trialSeconds": rounded(min((each.seconds for each in ceilings.values()), default=None)),
        "limit": name if ceilings else None,
        "busyness": shown and shown.busyness,
        "conflictRate": shown and shown.conflict_rate,
        "utilization": shown and shown.utilization,
        "seeds": [{"seed": seed, "kept": rounded(c.kept), "missed": rounded(c.missed)} for seed, c in ceilings.items()],
        "error": candidate.error,
    }
