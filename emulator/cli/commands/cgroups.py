"""The command `schedlab cgroups`."""

import json
from typing import Annotated
from urllib.parse import quote

from typer import Argument, Option

from emulator.cli import options as opt


def cgroups(
    pod: Annotated[str, Argument(metavar="POD", help="NAME, NAMESPACE/NAME or pod/NAME.")],
    namespace: Annotated[str, Option("--namespace", "-n", help="The pod's namespace.")] = "default",
    container: Annotated[str | None, Option("--container", "-c", help="Show only this container.")] = None,
    kubeconfig: opt.Kubeconfig = None,
    output: opt.Output = opt.Format.TABLE,
) -> None:
    """Print a live pod's cgroup files, as a shell in its container would show them."""
    from apiserver.model.input.fields import InputError, suggestion
    from emulator.runtime.access.remote import ask_cluster

    prefix, _, name = pod.removeprefix("pod/").removeprefix("pods/").rpartition("/")
    if not name:
        raise InputError(f"{pod!r} does not name a pod")
    path = f"/api/v1/namespaces/{quote(prefix or namespace, safe='')}/pods/{quote(name, safe='')}/cgroups"
    answer = ask_cluster(kubeconfig, "GET", path)
    by_name = {each["name"]: each for each in answer["containers"]}
    if container is not None:
        if container not in by_name:
            raise InputError(f"no container {container!r} has run in pod {name}. {suggestion(container, by_name)}")
        answer["containers"] = [by_name[container]]
    if output is opt.Format.JSON:
        print(json.dumps(answer, indent=2))
        return
    for each in answer["containers"]:
        print(f"# container {each['name']}{'' if each['running'] else ', as its last run left it'}")
        for file, text in each["files"].items():
            print(f"$ cat /sys/fs/cgroup/{file}\n{text}")
        print(f"$ cat /proc/self/oom_score_adj\n{each['oomScoreAdj']}\n")
    print("# above it, on the node")
    for parent in answer["parents"]:
        print(f"# {parent['path']}: {', '.join(f'{file} {text}' for file, text in parent['files'].items())}")
