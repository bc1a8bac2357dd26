"""Which sysctls a pod may set: the safe ones, and those that its kubelet's `allowedUnsafeSysctls` matches."""

import re
from collections.abc import Iterable

from apiserver.model.core.sysctls import MAX_NAME_LENGTH, namespace_of, with_dots

# Some of these need a kernel of 4.15 or later, which every node is assumed to have.
SAFE_SYSCTLS = (
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
)

_PATTERN = re.compile(r"([a-z0-9]([-_a-z0-9]*[a-z0-9])?[./])*([a-z0-9][-_a-z0-9]*)?[a-z0-9*]")


def parse_pattern(value: object) -> str:
    """Parse an entry of `allowedUnsafeSysctls`. Raise ValueError if a kubelet would refuse to start with it."""
    text = str(value)
    if len(text) > MAX_NAME_LENGTH or not _PATTERN.fullmatch(text):
        raise ValueError(f"must be a sysctl's name of at most {MAX_NAME_LENGTH} characters, or a prefix that ends in *")
    pattern = with_dots(text)
    if namespace_of(pattern.removesuffix("*")) is None:
        raise ValueError(
            f"the sysctls {text!r} are not known to be namespaced. "
            "A kubelet can allow kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* and net.*"
        )
    return pattern


def why_forbidden(name: str, allowed: Iterable[str], host_namespaces: tuple[str, ...]) -> str | None:
    """Return upstream's reason why a pod that shares `host_namespaces` may not set the sysctl, or None."""
    for pattern in allowed:
        stem = pattern.removesuffix("*")
        if name == pattern or (stem != pattern and name.startswith(stem)):
            namespace = namespace_of(stem)
            return f'"{name}" not allowed with host {namespace} enabled' if namespace in host_namespaces else None
    return f'"{name}" not allowlisted'
