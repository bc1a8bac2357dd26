"""Checks of the labels and annotations that Kueue reads on jobs and pods."""

from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.registry.validation.problems import Problems, forbidden, invalid
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.partial_admission import FALSE, TRUE, completions_follow, job_size, min_parallelism
from emulator.addons.kueue.api.slices import parse_layers

_PARTIAL_ADMISSION = (names.MIN_PARALLELISM, names.COMPLETIONS_FOLLOW)


def check_job_labels(labels: Labels) -> Problems:
    if names.MAX_EXECUTION_SECONDS in labels:
        yield from check_positive(labels, names.MAX_EXECUTION_SECONDS, "metadata.labels")


def check_topology_annotations(tags: Labels, path: str) -> Problems:
    choices = (names.REQUIRED_TOPOLOGY, names.PREFERRED_TOPOLOGY, names.UNCONSTRAINED_TOPOLOGY)
    if len(given := [key for key in choices if key in tags]) > 1:
        yield invalid(path, given, "must not contain more than one topology annotation")
    if names.SLICE_TOPOLOGY in tags:
        yield from check_positive(tags, names.SLICE_SIZE, path)
    if (text := tags.get(names.SLICE_LAYERS)) is not None:
        place = f"{path}[{names.SLICE_LAYERS}]"
        for rival in filter(tags.__contains__, (names.SLICE_TOPOLOGY, names.SLICE_SIZE, names.POD_SET_GROUP)):
            yield forbidden(place, f"may not be set when '{rival}' is specified")
        if isinstance(fault := parse_layers(text), str):
            yield invalid(place, text, fault)


def check_partial_admission(job: Obj, old: Obj | None) -> Problems:
    """Check the annotations that are new. Kueue itself may shrink a Job to its least parallelism."""
    tags, spec = job["metadata"].get("annotations", EMPTY), job["spec"]
    before = old["metadata"].get("annotations", EMPTY) if old else EMPTY
    least, follow = (tags.get(key) if tags.get(key) != before.get(key) else None for key in _PARTIAL_ADMISSION)
    paths = [f"metadata.annotations[{key}]" for key in _PARTIAL_ADMISSION]
    if least is not None and not 0 < min_parallelism(job) < job_size(job):
        yield invalid(paths[0], least, f"must be a whole number above 0 and below the Job's {job_size(job)} pods")
    if follow is not None and follow not in TRUE + FALSE:
        yield invalid(paths[1], follow, "must be true or false")
    elif follow and completions_follow(job) and spec.get("completionMode") != "Indexed":
        yield invalid(paths[1], follow, "should not be enabled for NonIndexed jobs")
    elif follow and completions_follow(job) and spec.get("completions", 1) != spec.get("parallelism", 1):
        why = f"should be equal to parallelism when {names.COMPLETIONS_FOLLOW} annotation is true"
        yield invalid("spec.completions", spec.get("completions"), why)
    if (
        old
        and min_parallelism(old)
        and not old["spec"]["suspend"]
        and old["spec"]["parallelism"] != spec["parallelism"]
    ):
        yield forbidden(
            "spec.parallelism", "cannot change when partial admission is enabled and the job is not suspended"
        )


def check_positive(tags: Labels, key: str, path: str) -> Problems:
    text = tags.get(key, "")
    if not (text.isdecimal() and len(text) < 10 and int(text)):
        yield invalid(f"{path}[{key}]", text, "must be a whole number greater than 0")
