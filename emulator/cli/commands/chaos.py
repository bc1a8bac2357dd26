"""The command `schedlab chaos`."""

from typing import Annotated, Any

from typer import Argument, Option

from emulator.cli import options as opt

_VERBS = (
    "The fault: kill, pause, partition, delay, drop-watches, compact, lose-replies or shrink. "
    "`list` shows the cluster's faults, and `stop` calls faults off."
)
_TARGETS = (
    "scheduler/NAME, allocator, controllers, kubelet/NODE, node/NODE, zone/NAME, gpu/NODE/INDEX, "
    "apiserver or etcd. "
    "NAME may be `random`, or contain a *. For `stop`, give a Fault's name, or nothing to stop all."
)


def chaos(
    verb: Annotated[str, Argument(help=_VERBS)],
    target: Annotated[str | None, Argument(help=_TARGETS)] = None,
    length: Annotated[str | None, Option("--for", metavar="TIME", help="How long the fault lasts.")] = None,
    every: Annotated[str | None, Option("--every", metavar="TIME", help="Repeat at this interval.")] = None,
    times: Annotated[int | None, Option("--times", help="With --every: the number of strikes.")] = None,
    count: Annotated[int | None, Option("--count", help="How many random targets to strike at once.")] = None,
    by: Annotated[str | None, Option("--by", metavar="TIME", help="The length of a delay. Default: 1s.")] = None,
    only: Annotated[str | None, Option("--only", help="Delay only `requests`, or only `watches`.")] = None,
    to: Annotated[
        str | None, Option("--to", help="The size to shrink to: a share, or as in cpu=4,memory=8Gi. Default: 50%.")
    ] = None,
    wait: Annotated[bool, Option("--wait", help="Return once the fault is over and its target is back.")] = False,
    kubeconfig: opt.Kubeconfig = None,
    output: opt.Output = opt.Format.TABLE,
) -> None:
    """Strike a live cluster with a fault, list its faults, or call them off."""
    import json

    from apiserver.model.input.fields import InputError
    from emulator.cli import remote_faults

    size = dict(part.partition("=")[::2] for part in to.split(",")) if to and "=" in to else to
    options = {"for": length, "every": every, "times": times, "count": count, "by": by, "only": only, "to": size}
    given = {key: value for key, value in options.items() if value is not None}
    if verb in ("list", "stop") and given:
        raise InputError(f"--{next(iter(given))} does not go with {verb}")
    if verb == "list":
        faults = remote_faults.list_faults(kubeconfig)
        lines = [_described(fault) for fault in faults] or ["There are no faults."]
    elif verb == "stop":
        faults = remote_faults.call_off(kubeconfig, target)
        lines = [f"{_name(fault)} is called off" for fault in faults] or ["No fault is under way."]
    else:
        fault = remote_faults.strike(kubeconfig, _spec(verb, target, given), wait)
        print(json.dumps(fault, indent=2) if output is opt.Format.JSON else _described(fault))
        return
    print(json.dumps(faults, indent=2) if output is opt.Format.JSON else "\n".join(lines))


def _spec(word: str, target: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Return the Fault's spec. It is checked here, so that a typing error gives exit code 2 and needs no cluster."""
    from apiserver.model.emulation.fault import VERBS, read_fault
    from apiserver.model.input.fields import Field, InputError, suggestion

    verb = next((each for each in VERBS if each.lower() == word.replace("-", "").lower()), None)
    if verb is None:
        raise InputError(f"chaos: {word!r} is unknown. {suggestion(word, [*VERBS, 'list', 'stop'])}")
    if target is None and "apiserver" in VERBS[verb] and verb not in ("kill", "pause", "partition", "delay"):
        target = "apiserver"
    if target is None:
        raise InputError(f"chaos: {word} what? Give a target: {', '.join(VERBS[verb])}")
    spec = {verb: target, **options}
    read_fault(Field.of(spec, "chaos"))
    return spec


def _name(fault: dict[str, Any]) -> str:
    return f"fault/{fault['metadata']['name']}"


def _text(value: object) -> str:
    return ",".join(f"{key}={item}" for key, item in value.items()) if isinstance(value, dict) else str(value)


def _described(fault: dict[str, Any]) -> str:
    status = fault.get("status") or {}
    spec = ", ".join(f"{key} {_text(value)}" for key, value in (fault.get("spec") or {}).items())
    detail = status.get("message") or " ".join(status.get("targets") or ())
    return f"{_name(fault)}: {spec}. {status.get('phase', 'Pending')}{f': {detail}' if detail else ''}"
