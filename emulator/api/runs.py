"""`run` and `compare`, and the parts of them that the commands share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import SupportsInt

from apiserver.client.clocks.running_loop import outside_running_loop
from apiserver.model.input.fields import InputError, suggestion
from emulator.api.arguments import (
    Code,
    Folder,
    Overrides,
    assignments,
    names_in,
    plain_scenario,
    refuse_local_code,
    warn,
)
from emulator.api.results import Comparison, Result
from emulator.runtime.engine_variants import under_each_engine
from emulator.runtime.loading import load_scenario
from emulator.runtime.options import LiveOptions
from emulator.runtime.scenario_variants import each_scenario
from emulator.runtime.virtual.run import OnProgress, run_virtual
from emulator.scenario.loading import ScenarioLike
from emulator.spec.result import Result as PlainResult
from emulator.spec.scenario import Scenario
from schedulers.concurrency import MODELS, models_where
from schedulers.given_code import short_name

CLOCKS = ("virtual", "real")
BACKENDS = ("emulator", "upstream")

Runner = Callable[[Scenario, OnProgress], PlainResult]


def run(
    scenario: ScenarioLike,
    *,
    clock: str = "virtual",
    seed: SupportsInt | None = None,
    overrides: Overrides = (),
    live: LiveOptions | None = None,
    backend: str = "emulator",
    out: Folder | None = None,
) -> Result:
    """Run a scenario once. `scenario` is a path, a built-in's name or a mapping, and `overrides` are as for `--set`.

    The upstream backend runs the real control plane, from PATH, so it uses the real clock whatever `clock` says.
    With `out`, the result and its report are saved in that folder.
    """
    loaded = load_scenario(given := plain_scenario(scenario), assignments(overrides, seed))
    warn(*loaded.warnings)
    (result,) = _play({loaded.concurrency.model: loaded}, [given], clock, live, out, backend).values()
    return result


def compare(
    scenario: ScenarioLike | Sequence[ScenarioLike],
    *others: ScenarioLike,
    clock: str = "virtual",
    seed: SupportsInt | None = None,
    overrides: Overrides = (),
    live: LiveOptions | None = None,
    engines: Sequence[Code] = (),
    models: Sequence[Code] = (),
    out: Folder | None = None,
) -> Comparison:
    """Run several scenarios, or one under each of `engines` or of `models`, which default to the built-in models.

    The scenarios may be separate arguments or a list. The results are keyed by scenario, model or engine.
    """
    first = scenario if isinstance(scenario, Sequence) and not isinstance(scenario, str) else [scenario]
    scenarios, changes = [plain_scenario(each) for each in (*first, *others)], assignments(overrides, seed)
    engines, models, own_warnings = names_in(engines, "engines"), names_in(models, "models"), list[str]()
    if not models:
        variants, own_warnings = variants_of(scenarios, engines, changes)
        variants = {short_name(name, variants): variant for name, variant in variants.items()}
    elif engines or len(scenarios) != 1:
        raise InputError("models: takes one scenario and no `engines`. Use `sweep` to vary both")
    else:
        loaded = [load_scenario(scenarios[0], [*changes, *assignments({"concurrency.model": m})]) for m in models]
        variants = {each.concurrency.model: each for each in loaded}
        if len(variants) < len(set(models)):
            raise InputError("models: two of them have the same name. Give each class a `name` of its own")
    warn(*own_warnings, *common_warnings(variants))
    return Comparison(_play(variants, scenarios, clock, live, out, compares=True))


def _play(
    variants: dict[str, Scenario],
    scenarios: Sequence[ScenarioLike],
    clock: str,
    live: LiveOptions | None,
    out: Folder | None,
    backend: str = "emulator",
    compares: bool = False,
) -> dict[str, Result]:
    if clock == "real" or backend == "upstream":
        refuse_local_code([each.document for each in variants.values()], "the processes of a live run")
    destination = None
    if out is not None:
        from emulator.api.saving import Destination

        files = [str(each) for each in scenarios if not isinstance(each, Mapping)]
        destination = Destination(Path(out), files, variants, compares, title="scenario", quiet=True)
    with outside_running_loop(), runner(clock, live, backend=backend) as play:
        results = {name: Result.of(play(variant, lambda _: None)) for name, variant in variants.items()}
    if destination:
        destination.save(results)
    return results


def variants_of(
    scenarios: Sequence[ScenarioLike], engines: Sequence[str], overrides: Sequence[str]
) -> tuple[dict[str, Scenario], list[str]]:
    """Return what a comparison runs, and the warnings that `common_warnings` leaves out."""
    if not scenarios:
        raise InputError("there is no scenario to compare")
    if len(scenarios) == 1:
        (only,) = scenarios
        return under_each_engine(only, engines, overrides) if engines else (under_each_model(only, overrides), [])
    if engines:
        raise InputError("--engines takes one scenario. Several are compared as they are written")
    variants = each_scenario(scenarios, overrides)
    common = common_warnings(variants)
    own = [f"{name}: {text}" for name, variant in variants.items() for text in variant.warnings if text not in common]
    return variants, own


def with_seed(overrides: Sequence[str], seed: int | None) -> list[str]:
    return [*overrides] if seed is None else [*overrides, f"seed={seed}"]


def under_each_model(scenario: ScenarioLike, overrides: Sequence[str]) -> dict[str, Scenario]:
    """Load the scenario under each built-in model, or only under those that allow its external scheduler."""

    def under(model: str) -> Scenario:
        return load_scenario(scenario, [*overrides, f"concurrency.model={model}"])

    allowing = {model: under(model) for model in models_where(lambda traits: traits.allows_external)}
    if not (outsiders := next(iter(allowing.values())).outsiders):
        return {model: allowing.get(model) or under(model) for model in MODELS}
    for variant in allowing.values():
        variant.warnings.append(f"{outsiders[0].place}: is external, so only {' and '.join(allowing)} are compared")
    return allowing


def common_warnings(variants: dict[str, Scenario]) -> list[str]:
    """Return the warnings that all variants have, and those that name their model.

    Any other warning is about the very difference that is being compared.
    """
    found = dict.fromkeys(warning for variant in variants.values() for warning in variant.warnings)
    return [
        each
        for each in found
        if any(f": under {model}, " in each for model in MODELS) or all(each in v.warnings for v in variants.values())
    ]


@contextmanager
def runner(
    clock: str,
    live: LiveOptions | None,
    say: Callable[[str], None] = lambda _: None,
    with_files: bool = True,
    backend: str = "emulator",
) -> Iterator[Runner]:
    """Yield a function that runs a scenario. On the real clock, etcd and Ray are started once for all its runs."""
    if clock not in CLOCKS:
        raise InputError(f"{clock!r} is not a clock. {suggestion(clock, CLOCKS)}")
    if backend not in BACKENDS:
        raise InputError(f"{backend!r} is not a backend. {suggestion(backend, BACKENDS)}")
    if backend == "upstream":
        from emulator.runtime.upstream.backend.run import run_upstream

        yield partial(run_upstream, options=live or LiveOptions())
        return
    if clock == "virtual":
        yield partial(run_virtual, with_files=with_files)
        return
    from emulator.runtime.live.session import live_session  # this module imports Ray, which is slow

    with live_session(live or LiveOptions(), say) as session:
        yield session.run
