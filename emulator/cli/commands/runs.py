"""The commands `schedlab run` and `schedlab compare`."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from emulator.cli import options as opt
from emulator.cli.commands import sweeps
from emulator.cli.live_options import API_SERVER, RAY, with_live_options

if TYPE_CHECKING:
    from emulator.api.saving import Destination
    from emulator.runtime.options import LiveOptions
    from emulator.spec.result import Result
    from emulator.spec.scenario import Scenario

Scenarios = Annotated[
    list[str], Argument(metavar="SCENARIO...", help="Scenario files, or the names of built-in scenarios.")
]
Engines = Annotated[
    str | None,
    Option("--engines", metavar="A,B", help="Compare these engines instead of the models, as in kube,slurm,lsf."),
]


@with_live_options(*API_SERVER, *RAY)
def run(
    scenario: opt.ScenarioName,
    clock: opt.Clock = opt.ClockName.VIRTUAL,
    backend: opt.Backend = opt.BackendName.EMULATOR,
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
    out: opt.Out = None,
    output: opt.Output = opt.Format.TABLE,
    *,
    live: "LiveOptions",
) -> None:
    """Run a scenario once."""
    from emulator import api
    from emulator.api import saving
    from emulator.cli.output import console
    from emulator.runtime.loading import load_scenario
    from emulator.runtime.system.collector import collect_rarely_from_now_on

    if backend == "upstream":
        clock = opt.ClockName.REAL
    if clock == "virtual":
        collect_rarely_from_now_on()
    loaded = load_scenario(scenario, api.with_seed(overrides or (), seed))
    model = loaded.concurrency.model
    destination = saving.Destination(out, [scenario], {model: loaded}, compares=False)
    results = _play({model: loaded}, clock, live, destination, output, backend=backend)
    with destination.saving_afterwards(results):
        console.show_result(results[model], output)


@with_live_options(*API_SERVER, *RAY)
def compare(
    scenarios: Scenarios,
    clock: opt.Clock = opt.ClockName.VIRTUAL,
    seed: opt.Seed = None,
    engines: Engines = None,
    seeds: sweeps.Seeds = None,
    workers: sweeps.Workers = None,
    overrides: opt.Overrides = None,
    out: opt.Out = None,
    output: opt.Output = opt.Format.TABLE,
    *,
    live: "LiveOptions",
) -> None:
    """Set several scenarios side by side, or run one under all five concurrency models or several engines."""
    from emulator import api
    from emulator.api import saving
    from emulator.cli.output import console

    if seeds is not None and len(scenarios) > 1:
        raise api.InputError("several scenarios take one --seed. For more, run `schedlab sweep --seeds` on each")
    if seeds is not None and engines is not None:
        raise api.InputError("--engines takes one --seed. For more, sweep with --vary schedulers.NAME.engine=A,B")
    changes = api.with_seed(overrides or (), seed)
    variants, warnings = api.variants_of(scenarios, () if engines is None else engines.split(","), changes)
    for warning in warnings:
        console.warn(warning)
    if workers is not None and clock == "real":
        console.warn("--workers has no effect on the real clock, where runs take turns")
    if seeds is not None:
        from emulator.experiments.sweep.study import plan_study

        _warn_of_live_options(clock, replace(live, ray_address=None))
        vary = [f"concurrency.model={','.join(variants)}"]
        study = plan_study(scenarios[0], vary, seeds, changes, own_section=False)
        study = replace(study, warnings=api.common_warnings(variants), compares=True)
        sweeps.compare_seeds(study, out, output, workers, clock, live)
        return
    destination = saving.Destination(out, scenarios, variants, compares=True)
    results = _play(variants, clock, live, destination, output, workers)
    with destination.saving_afterwards(results):
        console.show_comparison(results, output)


def _play(
    variants: dict[str, "Scenario"],
    clock: str,
    live: "LiveOptions",
    destination: "Destination",
    output: opt.Format,
    workers: int | None = None,
    backend: str = "emulator",
) -> dict[str, "Result"]:
    """Run the variants, and return their results.

    If a run fails, the finished runs are saved, unless these partial results would replace an earlier save.
    """
    from emulator import api
    from emulator.cli.output import console

    for warning in api.common_warnings(variants):
        console.warn(warning)
    _warn_of_live_options(clock, live)
    results: dict[str, Result] = {}
    try:
        results.update(_as_they_end(variants, clock, live, destination.folder is not None, workers, backend))
    except BaseException:
        ended = {name: results[name] for name in variants if name in results}
        if ended and destination.holds_a_save:
            with suppress(Exit):
                console.show_comparison(ended, output)
            console.say(f"Not saved: {destination.folder} keeps its earlier result.")
        elif ended:
            destination.save(ended)
        raise
    return {name: results[name] for name in variants}


def _as_they_end(
    variants: dict[str, "Scenario"],
    clock: str,
    live: "LiveOptions",
    with_files: bool,
    workers: int | None,
    backend: str,
) -> Iterator[tuple[str, "Result"]]:
    """Yield each variant's name and result as its run ends. Runs in virtual time go in parallel."""
    from emulator import api
    from emulator.cli.output import console
    from emulator.cli.output.progress_bars import RunBars
    from emulator.runtime.log import lines_labelled
    from emulator.runtime.virtual.side_by_side import CAN_FORK, run_side_by_side

    with ExitStack() as stack:
        play = stack.enter_context(api.runner(clock, live, console.say, with_files, backend))
        bars = stack.enter_context(RunBars({name: each.duration for name, each in variants.items()}))

        def in_turn() -> Generator[tuple[str, "Result"], None, None]:
            for name, variant in variants.items():
                bars.begin(name)
                with lines_labelled(name) if len(variants) > 1 else nullcontext():
                    result = play(variant, partial(bars.show, name))
                yield name, result

        forks = clock == "virtual" and len(variants) > 1 and CAN_FORK
        runs = run_side_by_side(variants, workers, with_files, bars.begin, bars.show) if forks else in_turn()
        for name, result in stack.enter_context(closing(runs)):
            bars.end(name)
            yield name, result


def _warn_of_live_options(clock: str, live: "LiveOptions") -> None:
    from emulator import api
    from emulator.cli.output import console

    if clock == "virtual" and live != api.LiveOptions():
        console.warn(
            "--port, --state-dir, --store, --etcd, --ray-address and --speed have no effect without --clock real"
        )
