"""`schedlab run` and `schedlab compare`."""

from pathlib import Path
from typing import TYPE_CHECKING

from emulator.cli import options as opt

if TYPE_CHECKING:
    from emulator.measure.result import Result
    from emulator.runtime.options import LiveOptions
    from emulator.scenario.scenario import Scenario


def run(
    scenario: opt.ScenarioName,
    clock: opt.Clock = opt.ClockName.VIRTUAL,
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
    out: opt.Out = None,
    output: opt.Output = opt.Format.TABLE,
    port: opt.Port = 0,
    state_dir: opt.StateDir = None,
    store: opt.Store = None,
    etcd: opt.EtcdUrl = None,
    ray_address: opt.RayAddress = None,
    speed: opt.Speed = 1.0,
) -> None:
    """Run a scenario once."""
    from emulator import api
    from emulator.cli import console
    from emulator.scenario.scenario import load_scenario

    live = api.LiveOptions(port, state_dir, store, etcd, ray_address, speed)
    loaded = load_scenario(scenario, api.with_seed(overrides or (), seed))
    (result,) = _play({loaded.concurrency.model: loaded}, clock, live, {loaded.concurrency.model: out}).values()
    console.show_result(result, output)


def compare(
    scenario: opt.ScenarioName,
    clock: opt.Clock = opt.ClockName.VIRTUAL,
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
    out: opt.Out = None,
    output: opt.Output = opt.Format.TABLE,
    port: opt.Port = 0,
    state_dir: opt.StateDir = None,
    store: opt.Store = None,
    etcd: opt.EtcdUrl = None,
    ray_address: opt.RayAddress = None,
    speed: opt.Speed = 1.0,
) -> None:
    """Run a scenario under all five concurrency models."""
    from emulator import api
    from emulator.cli import console

    live = api.LiveOptions(port, state_dir, store, etcd, ray_address, speed)
    variants = api.under_each_model(scenario, api.with_seed(overrides or (), seed))
    results = _play(variants, clock, live, {name: out / name if out else None for name in variants})
    console.show_comparison(results, output)


def _play(
    variants: dict[str, "Scenario"], clock: str, live: "LiveOptions", folders: dict[str, Path | None]
) -> dict[str, "Result"]:
    """Each result is saved as soon as it is there."""
    from emulator import api
    from emulator.cli import console, saving

    # A warning that holds for some variants only is about the difference between them.
    for warning in next(iter(variants.values())).warnings:
        if all(warning in variant.warnings for variant in variants.values()):
            console.warn(warning)
    if clock == "virtual" and live != api.LiveOptions():
        console.warn(
            "--port, --state-dir, --store, --etcd, --ray-address and --speed have no effect without --clock real"
        )
    for folder in folders.values():
        saving.prepare(folder)
    results = {}
    with api.runner(clock, live, console.say) as play:
        for name, variant in variants.items():
            with console.progress_bar(name, variant.duration) as on_progress:
                results[name] = play(variant, on_progress)
            saving.save(results[name], folders[name])
    return results
