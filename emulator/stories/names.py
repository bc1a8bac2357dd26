"""Finds the pod, job or node that a user means."""

import difflib
import heapq
from collections.abc import Iterator
from operator import eq

from apiserver.model.input.fields import InputError
from emulator.measure.meters.waiting.causes import CAUSES
from emulator.spec.result import Result
from emulator.stories.records import NO_OWNERS
from emulator.stories.rows import JobRow, NoticeRow, PodRow, WaitRow, has_table, place_of, read_cells, read_rows
from emulator.stories.story import Subject, SubjectKind

_KINDS: dict[str, SubjectKind] = {
    **dict.fromkeys(("pod", "pods", "po"), "pod"),
    **dict.fromkeys(("job", "jobs", "job.batch", "deployment", "deploy", "replicaset", "rs"), "job"),
    **dict.fromkeys(("statefulset", "sts", "daemonset", "ds"), "job"),
    **dict.fromkeys(("node", "nodes", "no"), "node"),
}
_ORDER = ("pod", "job", "node")  # a name that several kinds have means the first of them
_SUGGESTED, _COMPARED = 3, 2000


class UnknownNameError(InputError):
    """Nothing has the name that was asked for."""


def find(result: Result, asked: str, namespace: str | None = None) -> Subject:
    """Return the subject for `[KIND/][NAMESPACE/]NAME`, or for a pod's UID. Raise InputError unless there is one."""
    first, slash, rest = asked.partition("/")
    kind = _KINDS.get(first.lower()) if slash else None
    space, _, name = (rest if kind else asked).rpartition("/")
    if space and namespace and space != namespace:
        raise InputError(f"{asked} is not in the namespace {namespace} that -n gives")
    space = space or namespace or ""
    found = {
        each
        for each in _subjects(result)
        if each.name == asked or (kind in (None, each.kind) and _is_called(each, space, name))
    }
    found = found or _by_other_names(result, space, name)
    if not found:
        where = f" in the namespace {space}" if space and kind != "node" else ""
        what = kind or "pod, job or node"
        raise UnknownNameError(f"there is no {what} {name!r}{where}.{_suggestions(result, name)}")
    kind = min((each.kind for each in found), key=_ORDER.index)
    names = sorted(each.name for each in found if each.kind == kind)
    if len(names) > 1 and f"default/{name}" not in names:
        raise InputError(f"several namespaces have a {kind} {name!r}. Name one of {', '.join(names[:10])}")
    return Subject(kind, names[0] if len(names) == 1 else f"default/{name}")


def slowest(result: Result) -> Subject:
    """Return the pod that waited longest, or else the job whose pods were never created."""
    end, best = result["simulatedSeconds"], (-1.0, Subject("pod", ""))
    columns = ("namespace", "name", "created", "started", "finished", "wanted", *CAUSES)
    try:
        for namespace, name, created, started, finished, wanted, *causes in read_cells(result, PodRow, columns):
            took = sum(map(float, causes)) if wanted else float(started or finished or end) - float(created)
            if took > best[0]:
                best = took, Subject("pod", f"{namespace}/{name}")
    except ValueError as error:
        raise InputError(f"{place_of(result, 'pods.csv')}: is not as schedlab saved it: {error}") from None
    if subject := best[1] if best[1].name else next((each for each in _subjects(result) if each.kind == "job"), None):
        return subject
    raise UnknownNameError("there are no pods or jobs")


def _by_other_names(result: Result, namespace: str, name: str) -> set[Subject]:
    """Return the pod with this UID, or in each namespace the job of the newest pod of a Deployment of this name."""

    def is_wanted(space: str, uid: str, owner: str) -> bool:
        return (
            bool(name)
            and namespace in ("", space)
            and (uid == name or owner.rpartition("-")[0] == f"ReplicaSet/{name}")
        )

    pods = sorted(read_rows(result, PodRow, ("namespace", "uid", "owner"), is_wanted), key=lambda pod: pod.created)
    newest = {pod.namespace: pod for pod in pods}.values()
    return {Subject("pod", pod.key) if pod.uid == name else Subject("job", pod.job_key) for pod in newest}


def _is_called(subject: Subject, namespace: str, name: str) -> bool:
    if subject.kind == "node":
        return subject.name == name
    return subject.name == f"{namespace}/{name}" if namespace else subject.name.partition("/")[2] == name


def _subjects(result: Result) -> Iterator[Subject]:
    """Yield every subject, some of them many times."""
    for namespace, name, job, node in read_cells(result, PodRow, ("namespace", "name", "job", "node")):
        yield from (Subject("pod", f"{namespace}/{name}"), Subject("job", f"{namespace}/{job}"))
        if node:
            yield Subject("node", node)
    yield from (Subject("job", "/".join(key)) for key in read_cells(result, JobRow, ("namespace", "name")))
    yield from (Subject("job", job) for job, pod in read_cells(result, WaitRow, ("job", "pod")) if not pod)
    knows_jobs = has_table(result, JobRow)
    for kind, name in read_cells(result, NoticeRow, ("kind", "name")):
        if kind == "Node":
            yield Subject("node", name)
        elif not knows_jobs and kind not in ("Pod", "Deployment", *NO_OWNERS):
            yield Subject("job", name)


def _suggestions(result: Result, name: str) -> str:
    """Suggest the names that begin with this one or are spelt much like it, or else give examples."""
    name = name.lower()

    def bare(subject: Subject) -> str:
        return subject.name.rpartition("/")[2].lower()

    def shared(subject: Subject) -> int:  # a quick measure, which picks the names that are worth a slow one
        text = bare(subject)
        return sum(map(eq, text, name)) + sum(map(eq, reversed(text), reversed(name)))

    def likeness(subject: Subject) -> float:
        ratio = difflib.SequenceMatcher(None, name, bare(subject)).ratio()
        return ratio + 0.6 * (name in bare(subject))

    every = dict.fromkeys(_subjects(result))
    scored = {each: likeness(each) for each in heapq.nlargest(_COMPARED, every, shared)}
    if near := [each for each in heapq.nlargest(_SUGGESTED, scored, scored.__getitem__) if scored[each] >= 0.6]:
        return f" Did you mean {' or '.join(map(_as_typed, near))}?"
    examples = [next((each for each in every if each.kind == kind), None) for kind in _ORDER]
    return f" There are, for example, {', '.join(map(_as_typed, filter(None, examples)))}." if every else ""


def _as_typed(subject: Subject) -> str:
    return f"{subject.kind}/{subject.name.removeprefix('default/')}"
