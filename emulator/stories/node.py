"""A node's story."""

from collections.abc import Iterator

from msgspec.structs import replace

from emulator.measure.meters.story.notices import LAUNCHED
from emulator.stories import sentences as words
from emulator.stories.launches import launch_before, led_to
from emulator.stories.records import Records
from emulator.stories.rows import NoticeRow, PodRow
from emulator.stories.story import Step, Story, Subject, links

_NAMED_PODS = 3
_TOLD_OTHERWISE = ("NodeNotReady", LAUNCHED)


def node_story(records: Records, subject: Subject) -> Story | None:
    pods, notices = records.pods.get(subject, []), records.notices.get(subject, [])
    if not (pods or notices):
        return None
    conflicts = records.conflicts.get(subject, [])
    steps = [
        *_launches(records, pods, notices),
        *(replace(s, links=[]) for s in words.notice_steps(n for n in notices if n.reason not in _TOLD_OTHERWISE)),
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


def _launches(records: Records, pods: list[PodRow], notices: list[NoticeRow]) -> Iterator[Step]:
    """Tell each launch of a node of this name, and for which of the node's pods it was."""
    for added in (each.time for each in notices if each.reason == "Added"):
        if launch := launch_before(added, notices):
            asked = {
                pod.key: each.by
                for pod in pods
                for each in records.notices.get(Subject("pod", pod.key), ())
                if led_to(launch, each, pod)
            }
            more, by = len(asked) - _NAMED_PODS, next(iter(asked.values()), "") or "An autoscaler"
            whom = ", ".join(list(asked)[:_NAMED_PODS]) + (f" and {more:,} more" if more > 0 else "")
            text = f"{by} launched it{f' for {whom}' if asked else ''}."
            yield Step(launch.time, "launched", text, [Subject("pod", key) for key in asked], added)
