"""`schedlab up`, `schedlab apiserver` and `schedlab status`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emulator.cli import options as opt

_TEN_NODES = {"nodes": [{"name": "node", "count": 10, "capacity": {"cpu": 8, "memory": "32Gi"}}]}

Listen = Annotated[
    str, Option("--listen", metavar="IP", help="The API server's address. Any but loopback brings TLS and a token.")
]
Advertise = Annotated[
    str | None,
    Option(
        "--advertise", metavar="HOST", help="Its name on other machines, for the certificate and kubeconfig-remote."
    ),
]
Tls = Annotated[bool, Option("--tls", help="TLS and a token on loopback too.")]
Server = Annotated[
    Path | None, Option("--server", metavar="KUBECONFIG", help="Use this `schedlab apiserver`, and start none.")
]


def up(
    scenario: Annotated[
        str | None, Argument(envvar="SCHEDLAB_SCENARIO", help="Default: ten nodes and default-scheduler.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", envvar="SCHEDLAB_MODEL", help="In place of the scenario's concurrency model.")
    ] = None,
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
    listen: Listen = "127.0.0.1",
    advertise: Advertise = None,
    tls: Tls = False,
    server: Server = None,
) -> None:
    """Keep a live cluster up until Ctrl-C or SIGTERM."""
    from emulator import api
    from emulator.cli import console, saving
    from emulator.runtime.live import live_session
    from emulator.scenario.scenario import load_scenario

    live = api.LiveOptions(port, state_dir, store, etcd, ray_address, speed, listen, advertise, tls, server)
    changes = [*([f"concurrency.model={model}"] if model else []), *(overrides or ())]
    loaded = load_scenario(scenario or _TEN_NODES, api.with_seed(changes, seed))
    for warning in loaded.warnings:
        console.warn(warning)
    saving.prepare(out)
    what = f"{len(loaded.nodes):,} nodes under {loaded.concurrency.model}"
    if state_dir and (state_dir / "etcd").is_dir() and not (etcd or server or store == "memory"):
        what = f"the cluster that {state_dir} holds, under {loaded.concurrency.model}"
        console.say(f"note: The objects in {state_dir} stay, beside the scenario's. A new --state-dir starts afresh.")
    with live_session(live, console.say) as session:
        result = session.keep_up(loaded, lambda config: _announce(what, session.url, config), lambda _: None)
        saving.save(result, out)
    saving.report(scenario or "live cluster", {loaded.concurrency.model: result}, out)
    console.show_result(result, output)


def apiserver(
    port: opt.Port = 0,
    state_dir: opt.StateDir = None,
    store: opt.Store = None,
    etcd: opt.EtcdUrl = None,
    speed: opt.Speed = 1.0,
    listen: Listen = "127.0.0.1",
    advertise: Advertise = None,
    tls: Tls = False,
) -> None:
    """Serve the API alone: no kubelets, schedulers or controllers."""
    import uvloop

    from emulator.cli import console
    from emulator.runtime import kubeconfig
    from emulator.runtime.api_process import serve
    from emulator.runtime.api_servers import own_servers
    from emulator.runtime.options import LiveOptions
    from emulator.runtime.state_dir import state_dir as held

    live = LiveOptions(port, state_dir, store, etcd, None, speed, listen, advertise, tls)
    with ExitStack() as stack:
        folder = stack.enter_context(held(state_dir))
        own = stack.enter_context(own_servers(live, folder, console.say))

        def ready() -> None:
            config = stack.enter_context(kubeconfig.published(folder, own.access))
            _announce("the API server alone", own.access.local.url, config)

        uvloop.run(serve(own.settings, own.listener, ready))


def status(kubeconfig: opt.Kubeconfig = None, output: opt.Output = opt.Format.TABLE) -> None:
    """Print the result so far of a live cluster."""
    from apiserver.model import wire
    from emulator.cli import console
    from emulator.measure.result import Result
    from emulator.runtime.remote import ask_cluster

    console.show_result(Result(ask_cluster(kubeconfig, "GET", wire.FIGURES), {}), output)


def _announce(what: str, url: str, config: Path) -> None:
    import shlex

    from apiserver.model import wire
    from emulator.cli import console

    password = " (as any user, with the kubeconfig's token for a password)" if url.startswith("https:") else ""
    console.say(f"Up: {what}, at {url}. Ctrl-C stops it.\nDashboard: {url}{wire.DASHBOARD}{password}")
    console.say(f"\n    export KUBECONFIG={shlex.quote(str(config))}\n")
