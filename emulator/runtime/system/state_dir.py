"""The state directory: a cluster's etcd data, logs and kubeconfig. The user may keep other files beside them."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from apiserver.model.run_errors import RunError
from emulator.runtime.system.state_files import (
    FOLDERS,
    JOURNAL,
    LOCAL,
    LOGS,
    MARKER,
    RAY,
    READY,
    REMOTE,
    refuse_taken_names,
)

FORMAT_VERSION = 1

_PRIVATE_FOLDER, _PRIVATE_FILE = 0o700, 0o600
_JOURNAL_NAME = re.compile(r"[0-9a-f]{16}")


@contextmanager
def state_dir(given: Path | None) -> Iterator[Path]:
    """Lock and yield the state directory, which one command holds at a time. Without a path, use a temporary one."""
    with ExitStack() as stack:
        folder = (given or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schedlab-")))).resolve()
        try:
            folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
            refuse_taken_names(folder)
            marker = stack.enter_context((folder / MARKER).open("a+"))
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            marker.seek(0)
            if not (found := marker.read().strip()):
                print(FORMAT_VERSION, file=marker, flush=True)
            elif found != str(FORMAT_VERSION):
                raise RunError(
                    f"{folder} has format {found}, and this release reads {FORMAT_VERSION}. Upgrade schedlab"
                )
            _make_private(folder)
            for name in (LOCAL, REMOTE):
                # A crash may have left a kubeconfig, whose presence means that the cluster is up.
                (folder / name).unlink(missing_ok=True)
        except BlockingIOError:
            raise RunError(f"the state directory {folder} is in use by another schedlab") from None
        except OSError as error:
            raise RunError(f"cannot use {folder} as the state directory: {error.strerror}") from None
        yield folder


@contextmanager
def journal_folder(state: Path) -> Iterator[Path]:
    """Yield an empty folder for the recorder's journal, with a name that no other run has."""
    _remove_journals(journals := state / JOURNAL)  # a crash may have left a journal behind
    journals.mkdir(_PRIVATE_FOLDER, exist_ok=True)
    (folder := journals / os.urandom(8).hex()).mkdir(_PRIVATE_FOLDER)
    try:
        yield folder
    finally:
        _remove_journals(journals)


def _make_private(folder: Path) -> None:
    """Make schedlab's files private to this user.

    The mode of the directory itself stays if the user keeps other files in it, or if another user owns it.
    """
    for name in (LOGS, RAY):
        (folder / name).mkdir(_PRIVATE_FOLDER, exist_ok=True)
    for path in filter(Path.is_dir, (folder / name for name in FOLDERS)):
        path.chmod(_PRIVATE_FOLDER)
    (folder / MARKER).chmod(_PRIVATE_FILE)
    is_all_own = {path.name for path in folder.iterdir()} <= {MARKER, READY, LOCAL, REMOTE, *FOLDERS}
    if is_all_own and folder.stat().st_uid == os.geteuid():
        folder.chmod(_PRIVATE_FOLDER)


def _remove_journals(journals: Path) -> None:
    for path in journals.glob("*"):
        if _JOURNAL_NAME.fullmatch(path.name):
            shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):  # the user may keep files there
        journals.rmdir()
