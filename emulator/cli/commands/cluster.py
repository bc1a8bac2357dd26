"""The commands `schedlab up`, `schedlab apiserver` and `schedlab status`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emulator.cli import options as opt
from emulator.cli.live_options import API_SERVER, FOREIGN_SERVER, NETWORK, RAY, with_live_options

if TYPE_CHECKING:
    from emulator.runtime.options import LiveOptions

_TEN_NODES = {"nodes": [{"name": "node", "count": 10, "capacity": {"cpu": 8, "memory": "32Gi"}}]}


@with_live_options(*API_SERVER, *RAY, *NETWORK, *FOREIGN_SERVER)
def up(
    scenario: Annotated[
        str | None,
        Argument(
            envvar="SCHEDLAB_SCENARIO",
            help="A scenario file, or a built-in's name. Default: ten nodes and default-scheduler.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        Option("--model", envvar="SCHEDLAB_MODEL", help="Use this concurrency model instead of the scenario's."),
    ] = None,
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
    out: opt.Out = None,
    output: opt.Output = opt.Format.TABLE,
    *,
    live: "LiveOptions",
) -> None:
    """Keep a live cluster up until Ctrl-C or SIGTERM."""
    from emulator import api
    from emulator.api import saving
    from emulator.cli.output import console
    from emulator.runtime.live.session import live_session
    from emulator.runtime.loading import load_scenario

    changes = [*([f"concurrency.model={model}"] if model else []), *(overrides or ())]
    loaded = load_scenario(scenario or _TEN_NODES, api.with_seed(changes, seed), open_to_clients=True)
    for warning in loaded.warnings:
        console.warn(warning)
    destination = saving.Destination(
        out, [scenario] if scenario else [], {loaded.concurrency.model: loaded}, compares=False
    )
    what = f"{len(loaded.nodes):,} nodes under {loaded.concurrency.model}"
    state_dir = live.state_dir
    if state_dir and (state_dir / "etcd").is_dir() and not (live.etcd or live.server or live.store == "memory"):
        what = f"the cluster that {state_dir} holds, under {loaded.concurrency.model}"
    with live_session(live, console.say) as session:
        result = session.keep_up(loaded, lambda config: _announce(what, session.url, config), lambda _: None)
        with destination.saving_afterwards({loaded.concurrency.model: result}):
            console.show_result(result, output)


@with_live_options(*API_SERVER, *NETWORK)
def apiserver(
    add_ons: Annotated[
        list[str] | None, Option("--add-on", metavar="FILE.py:NAME", help="Also serve an add-on of your own.")
    ] = None,
    *,
    live: "LiveOptions",
) -> None:
    """Serve the API alone: no kubelets, schedulers or controllers."""
    import uvloop
    from msgspec.structs import replace

    from apiserver.model.input.fields import Field
    from emulator.addons.built_in import BUILT_IN
    from emulator.cli.output import console
    from emulator.runtime.access import kubeconfig
    from emulator.runtime.live.api_servers import own_servers
    from emulator.runtime.server.process import serve
    from emulator.runtime.system.state_dir import state_dir

    installed = BUILT_IN.with_named((Field(name, "--add-on") for name in add_ons or ()), Path())
    with ExitStack() as stack:
        folder = stack.enter_context(state_dir(live.state_dir))
        own = stack.enter_context(own_servers(live, folder, console.say))

        def ready() -> None:
            config = stack.enter_context(kubeconfig.published(folder, own.access))
            _announce("the API server alone", own.access.local.url, config)

        uvloop.run(serve(replace(own.settings, add_ons=installed.references), own.listener, ready))


def status(kubeconfig: opt.Kubeconfig = None, output: opt.Output = opt.Format.TABLE) -> None:
    """Print a live cluster's result so far."""
    from apiserver.model.wire import framing
    from emulator.cli.output import console
    from emulator.runtime.access.remote import ask_cluster
    from emulator.spec.result import Result

    console.show_result(Result(ask_cluster(kubeconfig, "GET", framing.FIGURES), {}), output)


def _announce(what: str, url: str, config: Path) -> None:
    import shlex

    from apiserver.model.wire import framing
    from emulator.cli.output import console

    password = " (as any user, with the kubeconfig's token for a password)" if url.startswith("https:") else ""
    console.say(f"Up: {what}, at {url}. Ctrl-C stops it.\nDashboard: {url}{framing.DASHBOARD}{password}")
    console.say(f"\n    export KUBECONFIG={shlex.quote(str(config))}\n")
