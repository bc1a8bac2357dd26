"""Prints stories for `schedlab why`."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping

from msgspec import to_builtins

from apiserver.model.objects import format_timestamp, parse_timestamp
from emulator.cli.options import Format
from emulator.cli.output.console import say
from emulator.display.blocks import printable
from emulator.stories.story import Story

_FIRST_STEPS, _LAST_STEPS = 40, 20
_NARROWEST_TEXT = 30


def show(stories: Mapping[str, Story], output: Format, every_step: bool) -> None:
    """Print one story, whose key is "", or the story in each run of a comparison."""
    if output == Format.JSON:
        print(json.dumps(to_builtins(stories.get("", stories)), indent=2))
    else:
        print("\n\n".join("\n".join(_lines(run, story, every_step)) for run, story in stories.items()), flush=True)
    for note in dict.fromkeys(note for story in stories.values() for note in story.lacks):
        say(f"note: {note}")


def _lines(run: str, story: Story, every_step: bool) -> Iterator[str]:
    yield from _wrapped("", f"{run}: {story.summary}" if run else story.summary)
    yield ""
    origin = None if story.origin is None else parse_timestamp(story.origin)
    times = [f"{s.time:,.3f} s" if origin is None else format_timestamp(int(origin + s.time)) for s in story.steps]
    width, hidden = max(map(len, times), default=0), range(_FIRST_STEPS, len(times) - _LAST_STEPS)
    for index, (time, step) in enumerate(zip(times, story.steps, strict=True)):
        if every_step or len(hidden) < 2 or index not in hidden:
            is_repeated = step.end is not None and step.kind in ("refused", "held") and origin is None
            until = f" The last time was at {step.end:,.3f} s." if is_repeated else ""
            yield from _wrapped(f"  {time:>{width}}  ", step.text + until)
        elif index == hidden.start:
            yield f"  {'':>{width}}  ({len(hidden):,} steps are left out here. --all prints them.)"


def _wrapped(lead: str, text: str) -> list[str]:
    """Wrap to a terminal's width, never within a name. In a pipe, each step stays one line."""
    if not sys.stdout.isatty():
        return [lead + printable(text)]
    width = max(shutil.get_terminal_size().columns, len(lead) + _NARROWEST_TEXT)
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
