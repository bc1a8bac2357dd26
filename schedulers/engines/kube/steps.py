"""The steps of a scheduling cycle that may wait for an answer: extenders, and PostFilter."""

from functools import lru_cache

import numpy as np

from schedulers.cell import Rows
from schedulers.columns import Column
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis, Refusal
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.plugin import Nomination
from schedulers.engines.kube.framework.runtime.calls import call_async
from schedulers.engines.kube.framework.runtime.search import Filtered
from schedulers.engines.kube.framework.status import plugin_error

_NO_NOMINATION = Nomination(None)


async def filter_by_extenders(framework: Framework, cycle: Cycle, found: Filtered) -> Filtered:
    """Return `found` without the nodes that an extender refuses."""
    if not len(found.rows):
        return found
    # The cell may change while an extender answers, so the diagnosis, which reads the cell, is made first.
    diagnosis = found.diagnosis or framework.diagnose(cycle)
    rows, refusals = found.rows, list[Refusal]()
    for extender in framework.handle.extenders:
        rows, refused = await extender.filter(cycle, rows)
        refusals += refused
    return Filtered(found.profile, rows, diagnosis.with_more(refusals), found.partial)


async def scores_by_extenders(framework: Framework, cycle: Cycle, rows: Rows) -> dict[str, Column]:
    """Return the weighted scores of the rows, by the extender's URL."""
    scores: dict[str, Column] = {}
    for extender in framework.handle.extenders:
        url = extender.url
        scores[url] = scores.get(url, np.zeros(len(rows), np.int64)) + await extender.prioritize(cycle, rows)
    return scores


async def post_filter(framework: Framework, cycle: Cycle, found: Filtered, diagnosis: Diagnosis) -> Nomination:
    """Run the PostFilter plugins. The nomination's message becomes the end of the FailedScheduling event."""
    if not diagnosis.node_count:
        return _NO_NOMINATION
    if cycle.view.withheld:
        cycle.filters = [plugin for plugin in cycle.filters if plugin is not framework.offered_room]
    outcome = _NO_NOMINATION
    for plugin in found.profile.post_filters:
        answer = await call_async(plugin, "PostFilter", plugin.post_filter, cycle, diagnosis)
        if answer is None:
            continue
        if type(answer) is not Nomination:
            raise plugin_error(plugin, "PostFilter", TypeError("it must return a Nomination or None"))
        if answer.node or answer.final:
            return answer
        outcome = _joined(outcome.node if answer.node is None else answer.node, outcome.message, answer.message)
    return outcome


@lru_cache(maxsize=1024)
def _joined(node: str | None, *messages: str) -> Nomination:
    return Nomination(node, ", ".join(filter(None, messages)))
