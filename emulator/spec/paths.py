"""Paths into a scenario or a result, such as `schedulers.batch.thinkTime.job`."""

import re

_STEP = re.compile(r"""\.?(?:\[["']?([^\]"']+)["']?\]|([^.\[\]]+))""")


def split_path(path: str) -> list[str]:
    """Return a path's steps. A key that contains dots goes in brackets."""
    steps = list(_STEP.finditer(path))
    if not steps or "".join(step[0] for step in steps) != path:
        raise ValueError(f"{path!r} is not a path, such as schedulers.batch.replicas")
    return [step[1] or step[2] for step in steps]


def path_to(parent: str, key: str) -> str:
    return f"{parent}[{key}]" if "." in key else f"{parent}.{key}" if parent else key
