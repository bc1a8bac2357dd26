"""The state directory: a cluster's etcd data, logs and kubeconfig."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from emulator.runtime.errors import RunError

FORMAT_VERSION = 1


@contextmanager
def state_dir(given: Path | None) -> Iterator[Path]:
    """Held by one command at a time. Without a path, it is temporary."""
    with ExitStack() as stack:
        folder = (given or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schedlab-")))).resolve()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            marker = stack.enter_context((folder / "format").open("a+"))
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RunError(f"the state directory {folder} is in use by another schedlab") from None
        except OSError as error:
            raise RunError(f"cannot use {folder} as the state directory: {error.strerror}") from None
        marker.seek(0)
        if not (found := marker.read().strip()):
            print(FORMAT_VERSION, file=marker, flush=True)
        elif found != str(FORMAT_VERSION):
            raise RunError(f"{folder} has format {found}, and this release reads {FORMAT_VERSION}. Upgrade schedlab")
        (folder / "logs").mkdir(exist_ok=True)
        (folder / "kubeconfig").unlink(missing_ok=True)  # a crash may have left it, and it means "all is up"
        yield folder


@contextmanager
def journal_folder(state: Path) -> Iterator[Path]:
    """Empty, and with a name that no other run has."""
    shutil.rmtree(journals := state / "journal", ignore_errors=True)  # a crash may have left one
    (folder := journals / os.urandom(8).hex()).mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(journals, ignore_errors=True)
