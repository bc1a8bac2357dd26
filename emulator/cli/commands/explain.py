"""The command `schedlab explain`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emulator.cli import options as opt

Files = Annotated[
    list[Path] | None,
    Option("--filename", "-f", metavar="OBJECTS", help="A file or folder of objects. Default: a live cluster's."),
]
Config = Annotated[
    Path | None, Option("--config", metavar="FILE", help="A KubeSchedulerConfiguration. Default: the default profile.")
]
EveryNode = Annotated[bool, Option("--all", help="List every node, not only the first 20 in each table.")]


def explain(
    pod: Annotated[
        str, Argument(metavar="POD", help="NAME or NAMESPACE/NAME. Give node/NAME to see what blocks a node's removal.")
    ],
    files: Files = None,
    config: Config = None,
    namespace: Annotated[str | None, Option("--namespace", "-n", help="The pod's namespace.")] = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.KubeContext = None,
    every_node: EveryNode = False,
    output: opt.Output = opt.Format.TABLE,
) -> None:
    """Say why a pod does or does not fit each node, and show each plugin's score."""
    from emulator.cli.output import console
    from emulator.display import explanation_text
    from emulator.experiments.cluster_input import LiveCluster
    from emulator.experiments.explain.pod import explain_pod

    live = LiveCluster(kubeconfig, context)
    if pod.startswith(("node/", "nodes/")):
        from emulator.experiments.explain.node import explain_node, in_words

        found = explain_node(pod.partition("/")[2], files or [], live, console.warn)
        print(json.dumps(found, indent=2) if output == opt.Format.JSON else in_words(found))
        return
    explained = explain_pod(pod, namespace, files or [], live, config, console.warn)
    if output == opt.Format.JSON:
        print(json.dumps(explained.outcome(), indent=2))
    else:
        console.print_blocks(explanation_text.blocks(explained, every_node))
