"""Checks of the labels and annotations that Kueue reads on jobs and pods."""

from apiserver.model.objects import Labels
from apiserver.registry.validation.problems import Problems, invalid
from emulator.addons.kueue.api import names


def check_job_labels(labels: Labels) -> Problems:
    if names.MAX_EXECUTION_SECONDS in labels:
        yield from check_positive(labels, names.MAX_EXECUTION_SECONDS, "metadata.labels")


def check_topology_annotations(tags: Labels, path: str) -> Problems:
    choices = (names.REQUIRED_TOPOLOGY, names.PREFERRED_TOPOLOGY, names.UNCONSTRAINED_TOPOLOGY)
    if len(given := [key for key in choices if key in tags]) > 1:
        yield invalid(path, given, "must not contain more than one topology annotation")
    if names.SLICE_TOPOLOGY in tags:
        yield from check_positive(tags, names.SLICE_SIZE, path)


def check_positive(tags: Labels, key: str, path: str) -> Problems:
    text = tags.get(key, "")
    if not (text.isdecimal() and len(text) < 10 and int(text)):
        yield invalid(f"{path}[{key}]", text, "must be a whole number greater than 0")
