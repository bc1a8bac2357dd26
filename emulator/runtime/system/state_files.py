"""The names that schedlab needs in a state directory, and how it tells its own files from the user's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import yaml

from apiserver.model.input.fields import InputError

MARKER, READY = "format", "ready"
LOCAL, REMOTE = "kubeconfig", "kubeconfig-remote"
LOGS, ETCD, CREDENTIALS, RAY, JOURNAL = "logs", "etcd", "credentials", "ray", "journal"
FOLDERS = (LOGS, ETCD, CREDENTIALS, RAY, JOURNAL)
CLUSTER_NAME = "schedlab"

# The files that are overwritten at each start, each with a pattern for the text that schedlab writes.
_REWRITTEN = {
    f"{LOGS}/actors.json": r'(?:\{(?:"[^"]*": (?:[0-9]+|null)(?:, )?)*\})?',
    f"{RAY}/ray_bootstrap_config.yaml": r"(?:\{\})?",
}
_MOST_BYTES = 2**20


def refuse_taken_names(folder: Path) -> None:
    """Raise InputError if one of the user's files has a name that schedlab needs.

    A folder with such a name counts as schedlab's only if the state directory has a `format` file.
    """
    if taken := next(_taken(folder), None):
        refuse(taken)


def refuse(path: Path) -> NoReturn:
    raise InputError(
        f"{path}: schedlab needs this name in its state directory, and did not write what is there. "
        "Move it away, or give another --state-dir"
    )


def is_own_kubeconfig(path: Path) -> bool:
    """Return whether schedlab wrote this kubeconfig.

    kubectl may have rewritten the file, for example to set a namespace. With a second cluster or user, the file is the
    user's.
    """
    try:
        config = yaml.safe_load(_text_of(path) or "")
        return all([entry["name"] for entry in config[key]] == [CLUSTER_NAME] for key in ("clusters", "users"))
    except (yaml.YAMLError, KeyError, TypeError):
        return False


def remove_ready_file(folder: Path) -> None:
    """Remove the `ready` file that a crashed Ray node may have left. Refuse a file that holds no node's address."""
    if os.path.lexists(path := folder / READY) and not _has_text(path, r"\S+:[0-9]+\n"):
        refuse(path)
    path.unlink(missing_ok=True)


def _taken(folder: Path) -> Iterator[Path]:
    """Yield the paths that schedlab needs and that hold something of the user's."""
    present = {name for name in (MARKER, LOCAL, REMOTE, *FOLDERS, *_REWRITTEN) if os.path.lexists(folder / name)}
    if MARKER in present and not _has_text(folder / MARKER, r"[0-9]*\s*"):
        yield folder / MARKER
    was_used = _has_text(folder / MARKER, r"[0-9]+\s*")
    for path in (folder / name for name in (LOCAL, REMOTE) if name in present):
        if not (was_used and is_own_kubeconfig(path)):
            yield path
    for path in (folder / name for name in FOLDERS if name in present):
        if not path.is_dir() or (not was_used and (path.is_symlink() or any(path.iterdir()))):
            yield path
    in_etcd = [path.name for path in (folder / ETCD).glob("*") if not path.is_socket()]
    if in_etcd and "member" not in in_etcd:
        yield folder / ETCD
    yield from (
        folder / name for name, text in _REWRITTEN.items() if name in present and not _has_text(folder / name, text)
    )


def _has_text(path: Path, pattern: str) -> bool:
    return (text := _text_of(path)) is not None and bool(re.fullmatch(pattern, text))


def _text_of(path: Path) -> str | None:
    """Return the text of a small regular file, and None for anything else."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return None
    return path.read_text(encoding="utf-8", errors="replace")
