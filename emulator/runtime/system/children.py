"""Child processes that cannot outlive this process."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_GRACE_SECONDS = 5

_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


class Child:
    """A child process whose output goes to a log file.

    The child has a session of its own, so Ctrl-C reaches only the parent, which then stops its children in order.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        log: Path,
        pass_fds: Sequence[int] = (),
        answers: Callable[[], bool] = lambda: True,
        cwd: Path | None = None,
        sockets: Sequence[Path] = (),
    ) -> None:
        """Start the child. `answers` tells whether it is ready.

        `sockets` are the Unix sockets that the child binds. A killed process leaves them behind, so each start removes
        them.
        """
        self.name, self.answers, self._sockets = name, answers, sockets
        self._command, self._log, self._pass_fds, self._cwd = command, log, pass_fds, cwd
        # etcd refuses to start if one of its variables is set beside the matching flag.
        self._environment = {key: value for key, value in os.environ.items() if not key.startswith("ETCD_")}
        self._environment["PYTHONPATH"] = import_path()
        self.start()

    def start(self) -> None:
        """Start the process. Call this only from the main thread, as the child dies with the thread that starts it."""
        for path in filter(Path.is_socket, self._sockets):
            path.unlink()
        with self._log.open("ab") as output:
            self._log_start = self._log_read = output.tell()
            self.process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self._cwd,
                env=self._environment,
                pass_fds=self._pass_fds,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def failure(self) -> str | None:
        """Return why the process has ended, or None if it is running."""
        code = self.process.poll()
        if code is None:
            return None
        if code < 0:
            return f"{self.name} was killed by {signal.Signals(-code).name}"
        return f"{self.name} stopped: {self.last_line() or f'exit code {code}'}"

    def last_line(self) -> str:
        """Return the last line that the process has written since it was started."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace").strip().rpartition("\n")[2]

    def new_lines(self) -> list[str]:
        """Return the whole lines that the process has written since the last call."""
        with self._log.open("rb") as log:
            log.seek(self._log_read)
            text, newline, _ = log.read().rpartition(b"\n")
        self._log_read += len(text + newline)
        return text.decode(errors="replace").splitlines()

    def stop(self) -> None:
        """Send SIGTERM, and SIGKILL if the process has not ended after a grace period."""
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)  # the process may be paused
        try:
            self.process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()


def die_with_parent() -> None:
    """Have the kernel send this process SIGKILL, which ends a paused one too, when its parent dies. Linux only."""
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def import_path() -> str:
    """Return the PYTHONPATH with which a child imports the same code as this process."""
    return os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100


@contextmanager
def running(child: Child) -> Iterator[Child]:
    try:
        yield child
    finally:
        child.stop()
