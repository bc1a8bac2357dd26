"""The command `schedlab nodes`."""

from emulator.cli import options as opt

_NOT_PLAYED = ("workloads", "timeline", "expect", "duration")


def nodes(
    scenario: opt.ScenarioName,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.KubeContext = None,
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
) -> None:
    """Register a scenario's nodes in any cluster, and act as their kubelets until Ctrl-C or SIGTERM."""
    import uvloop

    from apiserver.model.kinds import CLUSTER_SETTINGS, NODES
    from emulator import api
    from emulator.cli.output import console
    from emulator.runtime.loading import load_scenario
    from emulator.runtime.upstream.api.kubeconfig import access_in
    from emulator.runtime.upstream.attached_nodes import AttachedNodes

    loaded = load_scenario(scenario, api.with_seed(overrides or (), seed))
    if not loaded.nodes:
        raise api.InputError(f"{scenario}: has no nodes")
    for warning in loaded.warnings:
        console.warn(warning)
    unused = [key for key in _NOT_PLAYED if loaded.document.get(key)]
    if loaded.document.get("manifests") and {each.resource for each in loaded.setup} - {NODES, CLUSTER_SETTINGS}:
        unused.append("manifests other than Nodes")
    if unused:
        console.warn(f"only the scenario's nodes are used, and not its {', '.join(unused)}")
    access = access_in(kubeconfig, context)

    async def serve() -> None:
        await AttachedNodes(loaded, access, console.say).serve()

    uvloop.run(serve())
