"""Shares a page's room for pods among its runs."""

from collections.abc import Collection, Mapping

from emulator.measure.finding import Finding
from emulator.report.explorer.contents import Contents, Limits, contents_of
from emulator.spec.result import Result
from emulator.stories.rows import PodRow, has_table

_MOST_ROWS = 20_000  # of pods, over all the runs
# Telling a pod's story takes a third as long as emulating the pod, so the page that a run saves has these limits.
_QUICK = {"rows": 2500, "stories": 1000, "stories_if_not_all": 250, "pods_of_jobs": 200}


def explorer_contents(
    results: Mapping[str, Result], findings: Collection[Finding], size: int, is_thorough: bool
) -> list[Contents]:
    """Return what the page holds of each run that has a table of pods, in `size` characters in all.

    A thorough page lists more pods, and tells the story of each.
    """
    runs = {name: result for name, result in results.items() if has_table(result, PodRow)}
    found = []
    for name, result in runs.items():
        share = _MOST_ROWS // len(runs)
        counts = {limit: share if is_thorough else min(share, most) for limit, most in _QUICK.items()}
        limits = Limits(**counts, size=size // len(runs))
        selections = [each.pods for each in findings if each.pods is not None and each.run in (name, "")]
        found.append(contents_of(name, result, selections, limits))
    return found
