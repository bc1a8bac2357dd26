"""What a report holds of one run: rows of its tables, and the stories that `schedlab why` would tell."""

import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from msgspec import json

from emulator.measure.finding import PodSelection
from emulator.report.explorer.tables import Kept, kept_conflicts, kept_jobs, kept_pods, node_notices
from emulator.spec.result import Result
from emulator.stories.rows import NoticeRow, has_table
from emulator.stories.sentences import WAITED_FOR, notice_steps
from emulator.stories.story import Step, Story, Subject, SubjectKind
from emulator.stories.teller import completed, tell

_MOST_NODE_NOTICES = 50_000
_PODS_OF_NODES = 2  # times the number of pods' stories; a pod is one short step in its node's story


class Limits(NamedTuple):
    """The most that a page holds of one run."""

    rows: int  # of pods
    stories: int  # of pods
    pods_of_jobs: int  # the pods of all the jobs whose stories are told
    size: int  # characters of the page
    stories_if_not_all: int | None = None  # replaces `stories` if the run has more pods than that


class Contents(NamedTuple):
    """A run's part of the page."""

    name: str
    packed: str
    pods: int
    listed: int
    told: int


class SweepContents(NamedTuple):
    """A sweep's part of the page."""

    name: str
    packed: str  # its points, with a line on each run
    runs: list[Contents]
    ended: int  # the runs that have a result
    unlisted: int
    is_thorough: bool


def packed(data: object) -> str:
    """Return JSON, deflated, in base64."""
    return b64encode(zlib.compress(json.encode(data), 1)).decode()


def contents_of(name: str, result: Result, selections: Collection[PodSelection], limits: Limits) -> Contents:
    """Raises InputError if a table is not as schedlab saved it."""
    if not has_table(result, NoticeRow):  # the Events that stand in for that table may quote confidential values
        result = completed(result).to_share()[0]
    conflicts = kept_conflicts(result, limits.rows // 4)
    pods, on_nodes = kept_pods(result, limits.rows, selections, conflicts)
    if pods.total > limits.stories and limits.stories_if_not_all:
        limits = limits._replace(stories=min(limits.stories, limits.stories_if_not_all))
    jobs_of_pods = [f"{space}/{job}" for space, _, job, *_ in pods.rows[: limits.stories] if job]
    jobs = kept_jobs(result, limits.rows, {*jobs_of_pods, *(job for each in selections for job in each.jobs)})
    notices = node_notices(result, _MOST_NODE_NOTICES)
    nodes = {each.name: on_nodes.get(each.name, 0) for each in notices} | dict(sorted(on_nodes.items()))
    changes = [each for each in notices if each.reason != "Added" or each.time]
    troubled = {each.name: nodes[each.name] for each in changes}
    subjects = [
        [Subject("pod", key) for key in dict.fromkeys(f"{row[0]}/{row[1]}" for row in pods.rows[: limits.stories])],
        list(_within("job", _job_sizes(pods, jobs), limits.pods_of_jobs)),
        list(_within("node", troubled | nodes, _PODS_OF_NODES * limits.stories)),
    ]
    stories = tell(result, [each for some in subjects for each in some])
    about_run = {
        "end": result["simulatedSeconds"],
        "bottleneck": result.get("bottleneck") or {},
        "causes": WAITED_FOR,
        "lacks": next((each.lacks for each in stories.values()), []),
    }

    def share_of(share: float) -> Contents:
        def part(count: int) -> int:
            return int(count * share)

        told = [[stories[each] for each in some[: part(len(some))] if each in stories] for some in subjects]
        tables = {"pods": pods, "jobs": jobs, "conflicts": conflicts}
        data = about_run | {table: each.first(part(len(each.rows))) for table, each in tables.items()}
        data["nodes"] = list(islice(nodes.items(), part(len(nodes))))
        data["nodeChanges"] = [_node_change(each) for each in changes[: part(len(changes))]]
        data["stories"] = [_compact(story) for some in told for story in some]
        data["hasAllNodeChanges"] = len(notices) < _MOST_NODE_NOTICES and part(len(changes)) == len(changes)
        listed, with_story = part(len(pods.rows)), {story.subject.name for story in told[0]}
        count = sum(f"{row[0]}/{row[1]}" in with_story for row in pods.rows[: min(listed, limits.stories)])
        return Contents(name, packed(data), pods.total, listed, count)

    share = 1.0
    while len((contents := share_of(share)).packed) > limits.size and contents.listed:
        share *= 0.9 * limits.size / len(contents.packed)
    return contents


def _job_sizes(pods: Kept, jobs: Kept) -> dict[str, int]:
    """Return the number of pods of each job for which that is known. Some jobs, as a prefill's, have no row."""
    sizes = {f"{space}/{name}": int(count or 0) for space, name, count, *_ in jobs.rows}
    if len(pods.rows) == pods.total:
        sizes |= Counter(f"{space}/{job}" for space, _, job, *_ in pods.rows if job)
    return {name: 0 for name, count in sizes.items() if not count} | sizes  # only its own story tells of a podless job


def _within(kind: SubjectKind, sizes: Mapping[str, int], most: int) -> Iterator[Subject]:
    """Yield jobs or nodes while they have at most `most` pods in all. Their stories need a row for every pod."""
    for name, pods in sizes.items():
        if (cost := max(1, pods)) <= most:
            most -= cost
            yield Subject(kind, name)


def _node_change(notice: NoticeRow) -> tuple[object, ...]:
    return notice.name, notice.reason, *_steps(notice_steps([notice]))


def _compact(story: Story) -> tuple[object, ...]:
    return story.subject.kind, story.subject.name, story.summary, story.causes, _steps(story.steps)


def _steps(steps: Iterable[Step]) -> list[tuple[object, ...]]:
    return [(step.time, step.end, step.kind, step.cause, step.text, step.links) for step in steps]
