"""The command `schedlab capacity`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emulator.cli import options as opt
from emulator.cli.commands.explain import Config, EveryNode, Files


def capacity(
    pod: Annotated[Path, Argument(metavar="POD", help="A file with a Pod, or with a workload such as a Deployment.")],
    files: Files = None,
    config: Config = None,
    namespace: Annotated[str | None, Option("--namespace", "-n", help="Put the copies in this namespace.")] = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.KubeContext = None,
    most: Annotated[int, Option("--max", metavar="N", min=1, help="Stop counting at this many.")] = 1_000_000,
    every_node: EveryNode = False,
    output: opt.Output = opt.Format.TABLE,
) -> None:
    """Say how many more copies of a pod fit a cluster, and what stops the next."""
    from emulator.cli.output import console
    from emulator.display import capacity_text
    from emulator.experiments.capacity.count import capacity_for
    from emulator.experiments.cluster_input import LiveCluster
    from emulator.runtime.system.collector import collect_rarely_from_now_on

    collect_rarely_from_now_on()
    live = LiveCluster(kubeconfig, context)
    found = capacity_for(pod, files or [], console.warn, most=most, live=live, config_file=config, namespace=namespace)
    if output == opt.Format.JSON:
        print(json.dumps(found.outcome(), indent=2))
    else:
        console.print_blocks(capacity_text.blocks(found, every_node))
