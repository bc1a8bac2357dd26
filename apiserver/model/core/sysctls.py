"""The names of sysctls, and the kernel namespace that each belongs to."""

import re

MAX_NAME_LENGTH = 253
IPC, NET = "IPC", "Net"

_IN_IPC_NAMESPACE = re.compile(r"kernel\.(sem|shm(all|max|mni|_rmid_forced)?|msg(max|mnb|mni)?)|fs\.mqueue\..*")
_SWAPPED_SEPARATORS = str.maketrans("./", "/.")


def with_dots(name: str) -> str:
    """Return the name with dots as separators.

    In the path form, as in net/ipv4/conf/eth0.1/rp_filter, a dot belongs to a segment.
    """
    return name.translate(_SWAPPED_SEPARATORS) if "/" in name.partition(".")[0] else name


def namespace_of(name: str) -> str | None:
    """Return the sysctl's kernel namespace, or None if it applies to the whole machine."""
    if name.startswith("net."):
        return NET
    return IPC if _IN_IPC_NAMESPACE.fullmatch(name) else None
