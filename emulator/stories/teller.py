"""Tells the stories of a result."""

from collections.abc import Collection

from emulator.spec.result import Result
from emulator.stories.from_events import ORIGIN, with_notices
from emulator.stories.job import job_story
from emulator.stories.node import node_story
from emulator.stories.pod import pod_story
from emulator.stories.records import Records
from emulator.stories.rows import AttemptRow, JobRow, NoticeRow, WaitRow, has_table
from emulator.stories.story import Story, Subject

_TELLERS = {"pod": pod_story, "job": job_story, "node": node_story}
_EARLIER = (
    "An earlier release saved this run. It lacks the causes of each wait, the attempts that left no Event, and which "
    "pod replaced which. Its Events are timed to the second. Run its scenario.yaml again for the whole story."
)
_ANY_CLUSTER = (
    "This is what the cluster's objects and Events still hold, to the second. They lack the causes of each wait, "
    "conflicts, pods that are gone, and Events that have expired (by default, after an hour)."
)
_GAP = "Part of the run was not recorded, so steps may be missing."


def tell(result: Result, subjects: Collection[Subject]) -> dict[Subject, Story]:
    """Return the story of each subject that the result knows. Ask for all at once, as each call reads the tables.

    Raises InputError if a table is not as schedlab saved it.
    """
    records, lacks = Records(completed(result), subjects), _lacks(result)
    stories = {subject: story for subject in subjects if (story := _TELLERS[subject.kind](records, subject))}
    for story in stories.values():
        story.lacks, story.origin = lacks, result.get(ORIGIN)
    return stories


def completed(result: Result) -> Result:
    """Return the result with a notices.csv, which an earlier release did not save."""
    return result if has_table(result, NoticeRow) else with_notices(result)


def _lacks(result: Result) -> list[str]:
    if ORIGIN in result:
        return [_ANY_CLUSTER]
    absent = [f"{kind.table}.csv" for kind in (JobRow, WaitRow, AttemptRow) if not has_table(result, kind)]
    lacks = [_EARLIER if len(absent) == 3 else f"The result lacks {' and '.join(absent)}."] if absent else []
    return [*lacks, _GAP] if result.get("incomplete") else lacks
