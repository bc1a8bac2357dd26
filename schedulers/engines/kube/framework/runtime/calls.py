"""Calls into plugins. Any failure in a plugin becomes an error that names the plugin and the extension point."""

from collections.abc import Callable
from inspect import isawaitable
from types import CoroutineType
from typing import Any, TypeVar

import numpy as np
from numpy import count_nonzero

from schedulers.columns import Column
from schedulers.engines.kube.framework.cycle import Cycle, NodeFilter
from schedulers.engines.kube.framework.diagnosis import FilterResult
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import MAX_NODE_SCORE, Filter, Score
from schedulers.engines.kube.framework.status import AttemptError, Named, Status, checked, plugin_error
from schedulers.extensions import FAILURES

T = TypeVar("T")


def call(plugin: Named, point: str, method: Callable[..., T], *arguments: Any) -> T:
    try:
        return method(*arguments)
    except FAILURES as error:
        raise plugin_error(plugin, point, error) from error


def ask(plugin: Named, point: str, method: Callable[..., object], *arguments: Any) -> Status | None:
    """Call a method that must return a Status or None."""
    try:
        return checked(method(*arguments))
    except FAILURES as error:
        raise plugin_error(plugin, point, error) from error


async def call_async(plugin: Named, point: str, method: Callable[..., Any], *arguments: Any) -> Any:
    """Call a method and await its result. A plugin may define the method without `async`."""
    try:
        answer = method(*arguments)
        return await answer if type(answer) is CoroutineType or isawaitable(answer) else answer
    except FAILURES as error:
        raise plugin_error(plugin, point, error) from error


def run_filter(plugin: NodeFilter, cycle: Cycle, nodes: Nodes) -> FilterResult | None:
    """Run one Filter plugin on the nodes. Return None if it refuses none of them."""
    reasons, refused = [], None
    try:
        for status, mask in plugin.filter_nodes(cycle, nodes):
            if type(status) is not Status or mask.dtype.kind != "b" or mask.shape != nodes.rows.shape:
                raise TypeError("filter_nodes must give pairs of a Status and an array with a bool for each node")
            if count := int(count_nonzero(mask)):
                reasons.append((status, mask, count))
                refused = mask if refused is None else refused | mask
    except FAILURES as error:
        raise plugin_error(plugin, "Filter", error) from error
    return None if refused is None else FilterResult(plugin.name, nodes.rows, reasons, refused)


def passing(filters: list[Filter], cycle: Cycle, nodes: Nodes) -> Nodes:
    """Return the nodes that pass all the filters."""
    for plugin in filters:
        if len(nodes.rows) and (result := run_filter(plugin, cycle, nodes)):
            nodes = nodes.only(~result.refused)
    return nodes


def scores_of(plugin: Score, cycle: Cycle, nodes: Nodes) -> Column:
    """Return the plugin's scores for the nodes, normalized but not weighted."""
    try:
        scores = np.asarray(plugin.normalize(cycle, np.asarray(plugin.score_nodes(cycle, nodes))), np.int64)
        if scores.shape != nodes.rows.shape:
            raise TypeError("score_nodes must give an array with a number for each node")
        if len(scores) and not 0 <= (worst := scores.item(scores.view(np.uint64).argmax())) <= MAX_NODE_SCORE:
            # Read as unsigned, a negative score is the highest, so one argmax checks both limits.
            raise out_of_range(worst)
    except FAILURES as error:
        raise plugin_error(plugin, "Score", error) from error
    return scores


def out_of_range(score: object) -> AttemptError:
    return AttemptError(
        f"returns an invalid score {score}, it should in the range of [0, {MAX_NODE_SCORE}] after normalizing"
    )
