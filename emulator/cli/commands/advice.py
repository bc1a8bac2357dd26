"""The command `schedlab advise`."""

import json
from typing import Annotated

from typer import Option

from emulator.cli import options as opt
from emulator.cli.commands.sweeps import Workers


def advise(
    scenario: opt.ScenarioName,
    objective: Annotated[
        str, Option(metavar="[STAT=]TIME", help="The limit on jobs' time to start. STAT: mean, p50, p90, p99, max.")
    ] = "p90=30s",
    replicas: Annotated[str, Option(metavar="A,B…", help="The replica counts to try.")] = "1,2,4",
    models: Annotated[list[str] | None, Option("--model", help="Try this model. Default: all five.")] = None,
    workloads: Annotated[list[str] | None, Option("--workload", help="Scale this workload. Default: all.")] = None,
    schedulers: Annotated[
        list[str] | None, Option("--scheduler", help="Replicate this scheduler. Default: all.")
    ] = None,
    seeds: Annotated[int, Option(help="Search under this many seeds, for a 95% interval.")] = 1,
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
    output: opt.Output = opt.Format.TABLE,
    workers: Workers = None,
    ray_address: opt.RayAddress = None,
) -> None:
    """Rank models and replica counts by the highest arrival rate that keeps a time-to-start objective."""
    from apiserver.model.input.fields import Field
    from emulator import api
    from emulator.cli.output import console
    from emulator.cli.output.progress_bars import count_bar
    from emulator.display.advice_table import advice_table
    from emulator.experiments.advice.objective import Objective
    from emulator.experiments.advice.search import answer, failures_in, pose
    from emulator.runtime.ray.tasks import on_ray
    from emulator.scenario.sections.schedulers import MAX_REPLICAS

    counts = [Field(each.strip(), "--replicas").integer(least=1, most=MAX_REPLICAS) for each in replicas.split(",")]
    chosen = [[name for text in given or () for name in text.split(",")] for given in (models, workloads, schedulers)]
    question = pose(scenario, Objective.parse(objective), counts, seeds, api.with_seed(overrides or (), seed), *chosen)
    for warning in question.warnings:
        console.warn(warning)
    searches = len(question.candidates) * len(question.seeds)
    with on_ray(ray_address, workers) as execute, count_bar("searches", searches) as advance:
        rows = answer(question, execute, advance)
    if output == opt.Format.JSON:
        print(json.dumps(rows, indent=2))
    else:
        console.print_tables(advice_table(question, rows, max(counts)))
    console.conclude({}, failures_in(rows))
