"""The options of a live cluster, which several commands take."""

from collections.abc import Callable
from enum import StrEnum
from inspect import Parameter
from pathlib import Path
from typing import Any

from emulator.cli.option_groups import Command, option, with_options


class StoreName(StrEnum):
    """The values of `--store`."""

    ETCD = "etcd"
    MEMORY = "memory"


class RelayChoice(StrEnum):
    """The values of `--relays`."""

    AUTO = "auto"
    ALWAYS = "always"
    NEVER = "never"


_RELAYS_HELP = "Live: whether each Ray node's actors reach the API server through a relay. auto: if they are many."
_KUBELETS_HELP = "Live: how many actors share the kubelets. Default: by the number of nodes and cores."
_FRONTS_HELP = "Live: how many processes do the API server's HTTP and JSON. Default: none on fewer than 8 cores."
_STATE_DIR_HELP = "Live: the folder for etcd's data, the logs and the kubeconfig. Default: a temporary folder."
_STORE_HELP = "Live: where the API server keeps its objects. Default: etcd if etcd is on PATH, else memory."
_COMPACT_HELP = "Live: compact the etcd that --etcd names. This drops other applications' history too."
_LISTEN_HELP = "The address on which the API server listens. Any address but loopback turns on TLS and a token."
_ADVERTISE_HELP = "The API server's name as other machines know it. It goes into the certificate and kubeconfig-remote."
_SERVER_HELP = "Use the running `schedlab apiserver` that this kubeconfig names instead of starting an API server."

API_SERVER = (
    option(int, 0, "--port", "Live: the API server's port. 0 picks a free port."),
    option(Path | None, None, "--state-dir", _STATE_DIR_HELP, "DIR"),
    option(StoreName | None, None, "--store", _STORE_HELP),
    option(str | None, None, "--etcd", "Live: use this running etcd instead of starting one.", "URL"),
    option(bool, False, "--etcd-compact", _COMPACT_HELP),
    option(Path | None, None, "--etcd-cafile", "Live: the CA certificate with which to verify --etcd.", "FILE"),
    option(Path | None, None, "--etcd-certfile", "Live: a client certificate for --etcd.", "FILE"),
    option(Path | None, None, "--etcd-keyfile", "Live: the key of the client certificate.", "FILE"),
    option(float, 1.0, "--speed", "Live: how many emulated seconds pass in one real second."),
    option(int | None, None, "--fronts", _FRONTS_HELP, "N"),
)
RAY = (
    option(str | None, None, "--ray-address", "Live: use this Ray cluster instead of starting one.", "HOST:PORT"),
    option(RelayChoice, RelayChoice.AUTO, "--relays", _RELAYS_HELP),
    option(int | None, None, "--kubelet-actors", _KUBELETS_HELP, "N"),
)
NETWORK = (
    option(str, "127.0.0.1", "--listen", _LISTEN_HELP, "IP"),
    option(str | None, None, "--advertise", _ADVERTISE_HELP, "HOST"),
    option(bool, False, "--tls", "Use TLS and a token on loopback too."),
)
FOREIGN_SERVER = (option(Path | None, None, "--server", _SERVER_HELP, "KUBECONFIG"),)


def with_live_options(*options: Parameter) -> Callable[[Command], Command]:
    """Add these options to a command, which gets them as one `LiveOptions` in its parameter `live`."""
    return with_options(_read, *options, hidden="live")


def _read(**values: Any) -> dict[str, object]:
    from emulator.runtime.options import LiveOptions

    return {"live": LiveOptions(**values)}
