"""What a pod's fake containers do, as its annotations declare it."""

from collections.abc import Callable, Collection
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from msgspec import Struct, json
from msgspec.structs import replace

from apiserver.model.core.pod import JOB_SIZE, Pod
from apiserver.model.core.shape import Shape, is_sidecar, shape_of
from apiserver.model.emulation.commands import ending_of
from apiserver.model.input.fields import parse_stated_amount, suggestion
from apiserver.model.objects import Labels, Obj, reusing_last
from apiserver.model.values.curve import Curve, parse_curve
from apiserver.model.values.duration import parse_duration

DURATION = "schedlab/duration"
EXIT_CODE = "schedlab/exit-code"
SHARED_CPU = "schedlab/shared-cpu"
MEASURED_USE = "schedlab/measured-use"  # JSON: by container, the values of `cpu`, `shared-cpu` and `memory` in a dump
WAITS_FOR = "schedlab/waits-for"
TASK_IMAGE = "schedlab/task"  # the image of generated pods, which every node has

MAX_THREADS = 100_000


class AnnotationError(ValueError):
    """A `schedlab/…` annotation has a value that cannot be used."""

    def __init__(self, annotation: str, cause: object) -> None:
        super().__init__(str(cause))
        self.annotation = annotation


class Burst(NamedTuple):
    """CPU work that arrives once in each interval."""

    work: float  # CPU seconds
    interval: float

    @property
    def cores(self) -> float:
        return self.work / self.interval


class Script(Struct, frozen=True, gc=False):
    """What one container does. CPU is in cores, and a demand that is None means the container's request."""

    duration: float | None = None  # None runs for ever
    exit_code: int = 0
    waits_for: str = ""  # names what keeps the container from ending, until a controller removes the annotation
    shutdown: float | None = None  # from SIGTERM to a clean exit; None dies of the signal
    image_size: int = 0
    work: float | None = None
    threads: int | None = None
    burst: Burst | None = None
    cpu: Curve | None = None
    shared_cpu: Curve | None = None
    memory: Curve | None = None
    page_cache: Curve | None = None
    disk: Curve | None = None
    inodes: Curve | None = None


class Behaviour(NamedTuple):
    """What all of a pod's containers do, and how the pod ends."""

    scripts: dict[str, Script]  # by container name, starting with the first regular container
    declares_use: bool  # whether some container may use more or less than its request
    plain: bool  # one container runs once and uses its request, so the pod's status describes it fully
    duration: float | None  # roughly; None if the pod never ends by itself
    exit_code: int


def behaviour_of(pod: Pod) -> Behaviour:
    return _annotated_behaviour(pod.shape, pod.annotations)


def behaviour_of_template(template: Obj) -> Behaviour:
    """Return the behaviour of the pods that a pod template makes. Raises AnnotationError."""
    annotations = (template.get("metadata") or {}).get("annotations") or {}
    return _annotated_behaviour(shape_of(template["spec"]), annotations)


def check_job_size(metadata: Obj) -> None:
    for place in ("annotations", "labels"):
        size = (metadata.get(place) or {}).get(JOB_SIZE, "1")
        if not (size.isdecimal() and int(size) > 0):
            raise AnnotationError(JOB_SIZE, f"{size!r} is not a number of pods")


def _whole_number(what: str, least: int, most: int, text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
        raise ValueError(f"{text!r} is not {what} from {least} to {most:,}")
    return int(text)


def _burst(text: str) -> Burst:
    work, slash, interval = text.partition("/")
    if not slash:
        raise ValueError(f"{text!r} is not CPU time per interval, such as 200ms/1s")
    burst = Burst(parse_duration(work), parse_duration(interval))
    if burst.work < 1e-6 or burst.interval < 0.001 or round(burst.interval, 3) != burst.interval:
        raise ValueError(f"{text!r} needs some work, and an interval of whole milliseconds")
    return burst


_bytes = partial(parse_stated_amount, "memory")
_core_curve = partial(parse_curve, parse_value=lambda text: parse_stated_amount("cpu", text) / 1000)
_byte_curve = partial(parse_curve, parse_value=lambda text: float(_bytes(text)))

_LIFECYCLE: dict[str, Callable[[str], Any]] = {
    DURATION: parse_duration,
    EXIT_CODE: partial(_whole_number, "an exit code", 0, 255),
    WAITS_FOR: str,
    "schedlab/shutdown": parse_duration,
    "schedlab/image-size": _bytes,
}
_USE: dict[str, Callable[[str], Any]] = {
    "schedlab/work": parse_duration,
    "schedlab/threads": partial(_whole_number, "a number of threads", 1, MAX_THREADS),
    "schedlab/burst": _burst,
    "schedlab/cpu": _core_curve,
    SHARED_CPU: _core_curve,
    "schedlab/memory": _byte_curve,
    "schedlab/page-cache": _byte_curve,
    "schedlab/disk": _byte_curve,
    "schedlab/inodes": partial(parse_curve, parse_value=lambda text: float(parse_stated_amount("inodes", text))),
}
_PARSERS = _LIFECYCLE | _USE
USE_ANNOTATIONS = tuple(_USE)


@reusing_last
def _annotated_behaviour(shape: Shape, annotations: Labels) -> Behaviour:
    return _behaviour(shape, tuple(annotations.items()))


@lru_cache(maxsize=4096)
def _behaviour(shape: Shape, annotations: tuple[tuple[str, str], ...]) -> Behaviour:
    spec, scripts, declares_use = shape.spec, dict(_commands(shape)), False
    declared: dict[str, dict[str, Any]] = {}
    for annotation, text in sorted(annotations):  # sorted, so that `key.container` overrides a plain `key`
        key, dot, name = annotation.partition(".")
        if key not in _PARSERS:
            continue
        if dot and name not in scripts:
            raise AnnotationError(annotation, f"the pod has no container {name!r}. {suggestion(name, scripts)}")
        field = key.removeprefix("schedlab/").replace("-", "_")
        try:
            declared.setdefault(name or next(iter(scripts)), {})[field] = _PARSERS[key](text)
        except ValueError as error:
            raise AnnotationError(annotation, error) from None
        declares_use |= key in _USE
    if measured := dict(annotations).get(MEASURED_USE):
        declares_use |= _add_measured_use(measured, declared, scripts)
    for name, fields in declared.items():
        scripts[name] = replace(scripts[name], **({"duration": None} | fields if "work" in fields else fields))
        if scripts[name].waits_for:
            scripts[name] = replace(scripts[name], duration=None)
    duration, exit_code, restarts = _end_of(spec, scripts)
    simple = len(scripts) == 1 and not (spec.get("overhead") or spec.get("resources"))
    return Behaviour(scripts, declares_use, simple and not declares_use and not restarts, duration, exit_code)


def _add_measured_use(text: str, declared: dict[str, dict[str, Any]], containers: Collection[str]) -> bool:
    """Add the use that a dump showed, where no other annotation declares any. Return whether some was added."""
    added = False
    try:
        for name, uses in json.decode(text, type=dict[str, dict[Literal["cpu", "shared-cpu", "memory"], str]]).items():
            for key, value in uses.items() if name in containers else ():  # a later template may have other containers
                fields = declared.setdefault(name, {})
                if fields.keys().isdisjoint(("memory",) if key == "memory" else ("cpu", "shared_cpu", "burst", "work")):
                    fields[key.replace("-", "_")], added = _USE[f"schedlab/{key}"](value), True
    except ValueError as error:
        raise AnnotationError(MEASURED_USE, error) from None
    return added


def _end_of(spec: Obj, scripts: dict[str, Script]) -> tuple[float | None, int, bool]:
    """Return the pod's duration and exit code, and whether a container's exit leads to a restart."""
    policy, longest, exit_code, endless, restarts = spec.get("restartPolicy") or "Always", 0.0, 0, False, False
    for container in spec["containers"]:
        script = scripts[container["name"]]
        length = script.work if script.duration is None else script.duration
        exit_code = exit_code or script.exit_code
        if length is None:
            endless = True
        elif policy == "Always" or (policy == "OnFailure" and script.exit_code):
            endless = restarts = True
        else:
            longest = max(longest, length)
    return spec.get("activeDeadlineSeconds") if endless else longest, exit_code, restarts


@lru_cache(maxsize=4096)
def _commands(shape: Shape) -> dict[str, Script]:
    """Return the script that each container's command implies. By default, an init container ends at once."""
    scripts = {each["name"]: command_script(each, None) for each in shape.spec["containers"]}
    for each in shape.spec.get("initContainers") or ():
        scripts[each["name"]] = command_script(each, None if is_sidecar(each) else 0.0)
    return scripts


def command_script(container: Obj, otherwise: float | None) -> Script:
    """Return how long a container's command runs and how it exits. `otherwise` is the default duration."""
    ending = ending_of([*(container.get("command") or ()), *(container.get("args") or ())])
    return Script(ending.seconds, ending.exit_code) if ending else Script(otherwise)
