"""`schedlab up`, `schedlab apiserver` and `schedlab status`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument

from emulator.cli import options as opt

_TEN_NODES = {"nodes": [{"name": "node", "count": 10, "capacity": {"cpu": 8, "memory": "32Gi"}}]}


def up(
    scenario: Annotated[str | None, Argument(help="Default: ten nodes and default-scheduler.")] = None,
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
    """Keep a live cluster up until Ctrl-C or SIGTERM."""
    from emulator import api
    from emulator.cli import console, saving
    from emulator.runtime.live import live_session
    from emulator.scenario.scenario import load_scenario

    live = api.LiveOptions(port, state_dir, store, etcd, ray_address, speed)
    loaded = load_scenario(scenario or _TEN_NODES, api.with_seed(overrides or (), seed))
    for warning in loaded.warnings:
        console.warn(warning)
    saving.prepare(out)
    with live_session(live, console.say) as session:
        what = f"{len(loaded.nodes):,} nodes under {loaded.concurrency.model}"
        result = session.keep_up(loaded, lambda config: _announce(what, session.url, config), lambda _: None)
        saving.save(result, out)
    console.show_result(result, output)


def apiserver(
    port: opt.Port = 0,
    state_dir: opt.StateDir = None,
    store: opt.Store = None,
    etcd: opt.EtcdUrl = None,
    speed: opt.Speed = 1.0,
) -> None:
    """Serve the API alone: no kubelets, schedulers or controllers."""
    import uvloop

    from emulator.cli import console
    from emulator.runtime import kubeconfig, ports
    from emulator.runtime.api_process import ServerSettings, serve
    from emulator.runtime.etcd_server import chosen_etcd
    from emulator.runtime.options import LiveOptions
    from emulator.runtime.state_dir import state_dir as held

    live = LiveOptions(port, state_dir, store, etcd, None, speed)
    with ExitStack() as stack:
        listener, folder = stack.enter_context(ports.listen(port)), stack.enter_context(held(state_dir))
        chosen, url = stack.enter_context(chosen_etcd(live, folder, console.say)), ports.url_of(listener)

        def ready() -> None:
            _announce("the API server alone", url, stack.enter_context(kubeconfig.published(folder, url)))

        uvloop.run(serve(ServerSettings(chosen.url if chosen else None, speed=speed), listener, ready))


def status(kubeconfig: opt.Kubeconfig = None, output: opt.Output = opt.Format.TABLE) -> None:
    """Print the result so far of a live cluster."""
    from apiserver.model import wire
    from emulator.cli import console
    from emulator.measure.result import Result
    from emulator.runtime.remote import ask_cluster

    console.show_result(Result(ask_cluster(kubeconfig, "GET", wire.FIGURES), {}), output)


def _announce(what: str, url: str, config: Path) -> None:
    import shlex

    from emulator.cli import console

    console.say(f"Up: {what}, at {url}. Ctrl-C stops it.\n\n    export KUBECONFIG={shlex.quote(str(config))}\n")
