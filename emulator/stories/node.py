"""A node's story."""

from collections.abc import Iterator

from msgspec.structs import replace

from emulator.stories import sentences as words
from emulator.stories.pod import asks_for
from emulator.stories.records import Records
from emulator.stories.rows import NoticeRow, PodRow
from emulator.stories.story import Step, Story, Subject, links

_NAMED_PODS = 3


def node_story(records: Records, subject: Subject) -> Story | None:
    pods, notices = records.pods.get(subject, []), records.notices.get(subject, [])
    if not (pods or notices):
        return None
    conflicts = records.conflicts.get(subject, [])
    steps = [
        *_launches(records, subject.name, pods, notices),
        *(replace(s, links=[]) for s in words.notice_steps(n for n in notices if n.reason != "NodeNotReady")),
        *(_stay(pod, pod.bound, records.end) for pod in pods if pod.bound is not None),
        *(
            replace(words.conflict_step(each, each.pod), links=links(each.pod) + links(each.rival))
            for each in conflicts
        ),
    ]
    left = sum(pod.finished is None for pod in pods)
    summary = f"Node {subject.name} has had {words.counted(len(pods), 'pod')}, and has {left or 'none'} now."
    if conflicts:
        summary += f" Schedulers had {words.counted(len(conflicts), 'conflict')} over it."
    if records.knows_all_nodes and not notices:
        summary += " The cluster has never had such a node."
    last = next((each.reason for each in reversed(notices) if each.reason in ("Added", "Removed", "Down", "Up")), "")
    summary += {"Removed": " It was deleted.", "Down": " It is down."}.get(last, "")
    return Story(subject, summary, sorted(steps, key=lambda step: step.time))


def _stay(pod: PodRow, bound: float, end: float) -> Step:
    text = f"{pod.key} was bound here, and {words.fate(pod)}."
    return Step(bound, "ran", text, links(pod.key), end if pod.finished is None else pod.finished)


def _launches(records: Records, node: str, pods: list[PodRow], notices: list[NoticeRow]) -> Iterator[Step]:
    """Tell which of the node's pods had asked an autoscaler for a node before this one joined."""
    added = next((each.time for each in notices if each.reason == "Added"), 0.0)
    asked = {
        pod.key: each
        for pod in pods
        for each in records.notices.get(Subject("pod", pod.key), ())
        if each.time <= added and asks_for(each, node)
    }
    if asked:
        first, more = min(asked.values(), key=lambda each: each.time), len(asked) - _NAMED_PODS
        whom = ", ".join(list(asked)[:_NAMED_PODS]) + (f" and {more:,} more" if more > 0 else "")
        text = f"{first.by or 'An autoscaler'} launched it for {whom}."
        yield Step(first.time, "launched", text, [Subject("pod", key) for key in asked], added)
