"""Makes namespaces and runs commands in them, with util-linux's programs."""

import os
import shutil
import subprocess
from collections.abc import Sequence

IS_ROOT = os.geteuid() == 0
# Any other user gets the right to make namespaces from a user namespace, in which that user is root.
NEW_USER = [] if IS_ROOT else ["--user", "--map-root-user"]
_SAME_USER = [] if IS_ROOT else ["--user", "--preserve-credentials"]
SYSTEM_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SEARCHED = f"{SYSTEM_PATH}:{os.environ.get('PATH', '')}"


class NoNamespacesError(Exception):
    """This machine, or this user, cannot make the namespaces."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Linux namespaces cannot be made here: {' '.join(cause.split())}")


def tool(name: str) -> str:
    if path := shutil.which(name, path=_SEARCHED):
        return path
    raise NoNamespacesError(f"{name} is not installed")


def entering(pid: int, *kinds: str) -> list[str]:
    """Return the words that run a command in these namespaces of the process."""
    return [tool("nsenter"), f"--target={pid}", *_SAME_USER, *(f"--{kind}" for kind in kinds)]


def configure_network(pid: int, *commands: str) -> None:
    """Run commands of `ip` in the process's network namespace."""
    words = [*entering(pid, "net"), tool("ip"), "-batch", "-"]
    done = subprocess.run(words, input="\n".join(commands) + "\n", capture_output=True, text=True)
    if done.returncode:
        raise NoNamespacesError(done.stderr)


class Holder:
    """A process that keeps namespaces in being. It ends when its input closes, so it cannot outlive this process."""

    def __init__(self, command: Sequence[str], pass_fds: Sequence[int] = ()) -> None:
        """Return once the command has printed `ready`."""
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={"PATH": _SEARCHED},
            pass_fds=pass_fds,
            start_new_session=True,
        )
        assert self.process.stdout
        if (line := self.process.stdout.readline()) != "ready\n":
            self.close()
            raise NoNamespacesError(line)

    def close(self) -> None:
        with self.process:
            pass  # leaving the block closes the pipes, and waits
