"""Reads stories in tests."""

from emulator.stories.names import find
from emulator.stories.teller import completed, tell


def story(result, name):
    subject = find(result := completed(result), name)
    return tell(result, [subject])[subject]


def told(a_story, kind):
    """The sentences of the steps of one kind, as one text."""
    return " ".join(step.text for step in a_story.steps if step.kind == kind)


def linked(a_story, kind):
    return [link.name for step in a_story.steps if step.kind == kind for link in step.links]
