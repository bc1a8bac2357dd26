"""Keeps what Ray prints while it starts off the terminal, and finds the cause in it if Ray fails.

Ray's native code may also end the process that starts it, with no exception to catch. This file therefore runs as a
script too, with the standard library alone, and prints the message in that case.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_CAUSE = re.compile(r"(?:Check failed:|what\(\):|^Fatal Python error:|^[\w.]+Error:|^\[[^\]]* [CE] \d+ \d+\]).*", re.M)
# Matches a log line's prefix, and a stack trace that follows on the same line.
_DECORATION = re.compile(r"^\[[^\]]*\] (?:\(\w+\) )?(?:[\w.]+:\d+: +)?|^what\(\): +|\s\S+\(\+0x.*")
_LONGEST_CAUSE = 300


def one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_CAUSE]


def cause_in(log: str) -> str:
    """Return the first fatal line of one of Ray's logs, or an empty string."""
    found = _CAUSE.search(log)
    return one_line(_DECORATION.sub("", found[0])) if found else ""


@contextmanager
def output_kept_in(log: Path, failure: str) -> Iterator[None]:
    """Send standard output and error to `log` within the block.

    If this process dies in the block, a watcher process prints a message that begins with `failure`.
    """
    with ExitStack() as stack:
        kept = stack.enter_context(tempfile.TemporaryFile())  # the log's folder may be removed when this process dies
        command = [sys.executable, "-I", "-S", __file__, failure]
        watcher = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=kept, start_new_session=True)
        )
        stack.callback(watcher.communicate, b"over")
        try:
            with _redirected(1, kept.fileno()), _redirected(2, kept.fileno()):
                yield
        finally:
            kept.seek(0)
            log.parent.mkdir(exist_ok=True)
            with log.open("ab") as file:
                file.write(kept.read())


@contextmanager
def _redirected(descriptor: int, target: int) -> Iterator[None]:
    stream = sys.stdout if descriptor == 1 else sys.stderr
    stream.flush()
    original = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        stream.flush()
        os.dup2(original, descriptor)
        os.close(original)


def _watch(failure: str) -> None:
    """Print the cause if the parent dies while Ray starts.

    This script's standard output is the file that holds the parent's output.
    """
    if not sys.stdin.read():
        cause = cause_in(os.pread(1, os.fstat(1).st_size, 0).decode(errors="replace"))
        print(f"{failure}: this process ended while Ray was starting{cause and f' ({cause})'}", file=sys.stderr)


if __name__ == "__main__":
    _watch(sys.argv[1])
