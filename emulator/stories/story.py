"""A story as plain data. `msgspec.to_builtins` turns it into what `schedlab why -o json` prints."""

from typing import Literal

from msgspec import Struct

SubjectKind = Literal["pod", "job", "node"]
StepKind = Literal[
    "submitted", "created", "waited", "held", "refused", "conflict", "bound", "started", "ran",
    "preempted", "launched", "fault", "notice", "ended", "replaced",
]  # fmt: skip


class Subject(Struct, frozen=True):
    """What a story is about, or leads to. A pod's or a job's name is `namespace/name`."""

    kind: SubjectKind
    name: str


class Step(Struct):
    """One thing that happened, at `time` or from `time` to `end`, in seconds from the start of the run."""

    time: float
    kind: StepKind
    text: str  # a sentence in plain text, which may quote users' text
    links: list[Subject] = []  # the pods, jobs and nodes that had a part in it
    end: float | None = None
    cause: str | None = None  # of a wait: one of the causes of `bottleneck`


class Story(Struct):
    """The steps of one pod, job or node, in the order of their times."""

    subject: Subject
    summary: str
    steps: list[Step]
    causes: dict[str, float] = {}  # the seconds of waiting for each cause that had any; pod-seconds for a job
    lacks: list[str] = []  # sentences on what the source could not tell
    origin: str | None = None  # the date of time 0, if the times are not a run's


def links(pod: str = "", job: str = "", node: str = "") -> list[Subject]:
    named: tuple[tuple[SubjectKind, str], ...] = (("pod", pod), ("job", job), ("node", node))
    return [Subject(kind, name) for kind, name in named if name]
