"""Shows the log that components write with `Context.log`, and says which run each line is from."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from apiserver.client.context import LOG


def is_verbose() -> bool:
    """Return whether `--verbose`, or a Python program's logging settings, ask for the components' log."""
    return LOG.isEnabledFor(logging.INFO)


def log_to_stderr() -> None:
    """Show the components' log on standard error from now on."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainText())
    LOG.addHandler(handler)
    LOG.setLevel(logging.INFO)
    LOG.propagate = False  # a plugin or a library may give the root logger a handler, which would repeat each line


@contextmanager
def lines_labelled(run: str) -> Iterator[None]:
    """Begin each line that is logged within the block with the run's name, in brackets."""

    def label(record: logging.LogRecord) -> bool:
        record.msg, record.args = f"[{run}] {record.getMessage()}", None
        return True

    LOG.addFilter(label)
    try:
        yield
    finally:
        LOG.removeFilter(label)


class _PlainText(logging.Formatter):
    """Spells out control characters, so that users' text can neither steer the terminal nor start a new line."""

    def format(self, record: logging.LogRecord) -> str:
        line = record.getMessage()
        return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
