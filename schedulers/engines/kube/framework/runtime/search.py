"""The steps of a search for feasible nodes. The framework and its cache both build on them."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from apiserver.model.input.fields import Field
from schedulers.cell import Rows
from schedulers.columns import Column
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis, Refusal
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter, PreFilter, PreScore, Weighted
from schedulers.engines.kube.framework.runtime.calls import run_filter
from schedulers.engines.kube.framework.runtime.dry_run import verdict_on
from schedulers.engines.kube.framework.runtime.offered_room import NOT_OFFERED, OfferedRoom
from schedulers.engines.kube.framework.runtime.profile import Profile
from schedulers.engines.kube.framework.runtime.scan import Scan, nodes_to_find
from schedulers.engines.kube.framework.status import SKIP, Code, checked, plugin_error, unresolvable
from schedulers.extensions import FAILURES
from schedulers.view import View


class PartialScores(Struct):
    """The scores that are known before a cycle's scoring begins, and the plugins that have yet to run."""

    totals: Column  # the sum of the known weighted scores, for each row of the cell
    relative: Weighted  # Score plugins whose PreScore has run, and whose scores depend on the other feasible nodes
    pre_scores: list[PreScore]  # plugins that must run from PreScore on


class Filtered(Struct, gc=False):
    """The result of a search for feasible nodes."""

    profile: Profile  # has only the plugins that concern the pod
    rows: Rows  # the feasible nodes
    diagnosis: Diagnosis | None = None  # set if no node is feasible, or if the search covered every node
    partial: PartialScores | None = None


class NodeSearch:
    """Runs one profile's PreFilter and Filter plugins, and remembers where the next search starts."""

    def __init__(self, profile: Profile, handle: Handle) -> None:
        self.offered_room = OfferedRoom(Field(None, ""), handle)
        self.start = 0  # a position in the scan order: upstream's nextStartNodeIndex
        self._index, self._percentage = handle.index, profile.percentage
        has_scores = profile.weights or any(extender.filters_or_scores for extender in handle.extenders)
        self._stops_at_first = not has_scores and profile.percentage != 100
        self._rescan(View(handle.cell, 0.0))

    def follow(self, view: View) -> None:
        """Order the view's nodes again if a Node or the replica's slice has changed since the last search."""
        if self.scan.layout != view.cell.layout or self.scan.allowed is not view.allowed:
            self._rescan(view)

    def _rescan(self, view: View) -> None:
        self.scan = Scan(view, self._index)
        self.wanted = 1 if self._stops_at_first else nodes_to_find(self.scan.size, self._percentage)

    def run_pre_filters(
        self, cycle: Cycle, profile: Profile, plugins: list[PreFilter], already_on: Sequence[Filter] = ()
    ) -> tuple[list[Filter], Diagnosis | None]:
        """Run PreFilter of `plugins`, and set `cycle.filters` to the filters that stay on, with `already_on`.

        Return the filters that this call has turned on, and a diagnosis if no node is worth filtering.
        """
        left_on: list[PreFilter] = []
        rejection = None
        for plugin in plugins:
            try:
                if (status := plugin.pre_filter(cycle)) is SKIP or checked(status) == SKIP:
                    continue
            except FAILURES as error:
                raise plugin_error(plugin, "PreFilter", error) from error
            left_on.append(plugin)
            if status:
                rejection = Refusal(plugin.name, status, self.scan.nodes.rows)
                if status.code is Code.UNRESOLVABLE:
                    break
        turned_on: list[Filter] = []
        cycle.filters = already_on
        if left_on:
            turned_on = [each for each in profile.filters if each in left_on]
            cycle.filters = [each for each in profile.filters if each in left_on or each in already_on]
        if cycle.view.withheld:
            turned_on, cycle.filters = [*turned_on, self.offered_room], [*cycle.filters, self.offered_room]
        if not self.scan.size:
            return turned_on, Diagnosis(0)
        return turned_on, Diagnosis(self.scan.size, [rejection], at_pre_filter=True) if rejection else None

    def nominated_row(self, cycle: Cycle) -> int | None:
        """Return the row of the pod's nominated node if the pod fits there, as upstream's evaluateNominatedNode."""
        nominations = self._index.nominations
        node = cycle.cell.by_name.get(nominations.node_of.get(cycle.pod.uid, ""))
        if node is None or not cycle.view.nodes()[node.row]:
            return None
        return None if verdict_on(cycle, node, nominations.ahead_of(cycle.pod, node.name)) else node.row

    def run_filters(self, cycle: Cycle) -> tuple[Rows, Diagnosis]:
        """Run each filter on the nodes that passed those before it. Return all feasible rows, and why others fail."""
        nodes, refusals = self._named_nodes(cycle) if cycle.node_names else (self.scan.nodes, [])
        results = []
        for plugin in cycle.filters:
            if nodes.rows.size and (result := run_filter(plugin, cycle, nodes)):
                results.append(result)
                nodes = nodes.only(~result.refused)
        rows, for_nominees = self.filter_with_nominees(cycle, nodes.rows)
        return rows, Diagnosis(self.scan.size, refusals + for_nominees, results=results)

    def filter_with_nominees(self, cycle: Cycle, rows: Rows) -> tuple[Rows, list[Refusal]]:
        """Return the rows on which the pod still fits once their nominated pods are there, and why others fail."""
        nominations = self._index.nominations
        if not (nominations.by_node and rows.size):
            return rows, []
        refusals: list[Refusal] = []
        kept = np.zeros(len(cycle.cell.rows), bool)
        kept[rows] = True
        for name in nominations.by_node:
            node = cycle.cell.by_name.get(name)
            nominees = nominations.ahead_of(cycle.pod, name) if node and kept[node.row] else None
            if node and nominees and (verdict := verdict_on(cycle, node, nominees)):
                kept[node.row] = False
                refusals.append(Refusal(verdict[0].name, verdict[1], np.array([node.row])))
        return rows[kept[rows]], refusals

    def first_of(self, rows: Rows, start: int, most: int) -> Rows:
        """Return at most `most` of the rows, in scan order from the position `start`, wrapping round at the end."""
        positions = np.sort(self.scan.position[rows])
        return self.scan.order[np.roll(positions, -bisect_left(positions.tolist(), start))[:most]]

    def advance_past(self, rows: Rows) -> None:
        """Start the next search after the last of the rows, if the search that found them stopped there."""
        if rows.size == self.wanted:
            self.start = (self.scan.position.item(rows.item(-1)) + 1) % self.scan.size

    def not_offered(self, rows: Rows) -> Diagnosis:
        """Return a diagnosis that says only that these nodes would fit the pod if their room were offered."""
        return Diagnosis(self.scan.size, [Refusal(self.offered_room.name, NOT_OFFERED, rows)])

    def _named_nodes(self, cycle: Cycle) -> tuple[Nodes, list[Refusal]]:
        """Return the nodes that are in every PreFilter plugin's list of names, and the refusal of the others."""
        nodes, named = self.scan.nodes, np.zeros(len(cycle.cell.rows), bool)
        first, *others = cycle.node_names.values()
        for name in first:
            if name in cycle.cell.by_name and all(name in other for other in others):
                named[cycle.cell.by_name[name].row] = True
        plugins, named = sorted(cycle.node_names), nodes.take(named)
        status = unresolvable(f"node(s) didn't satisfy plugin(s) [{' '.join(plugins)}]")
        return nodes.only(named), [] if named.all() else [Refusal(plugins[0], status, nodes.rows[~named])]
