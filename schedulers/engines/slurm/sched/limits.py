"""Checks jobs against the limits of their QOSs and associations, and against the cluster's licenses."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from math import inf

from apiserver.model.values.quantity import GPU, Resources, add_resources
from schedulers.engines.batch.jobs import Job, Part, Run, total_of
from schedulers.engines.batch.limits import JOBS, Cap, Limits
from schedulers.engines.slurm.bounds import (
    AT_LEAST,
    GROUP,
    GROUP_MINUTES,
    JOB_MINUTES,
    PER_ACCOUNT,
    PER_JOB,
    PER_NODE,
    PER_USER,
    SUBMITTED,
    WALL,
    reason_of,
)
from schedulers.engines.slurm.sched.terms import Terms, terms_of
from schedulers.engines.slurm.select.demand import task_of
from schedulers.engines.slurm.select.holdings import ByNode, Ledger
from schedulers.engines.slurm.select.node_table import NodeTable
from schedulers.engines.slurm.tres import BILLING, GRES_GPU, NODE, Tres, billing, tres_of

LICENSES = "Licenses"
MINUTES = "minutes of "  # before the name of a TRES: its amount times the minutes that are left of the time limit

_YEAR_MINUTES = 365 * 24 * 60


def add_caps(terms: Terms) -> None:
    """Give the job its caps.

    Of each kind of limit the first that is set holds: the QOSs' in order, then the user's, then the accounts'. The
    group limits of all the accounts above the user hold together.
    """
    member, settled = terms.member, set[tuple[str, str]]()

    def add(scope: str, resource: str, most: float, group: Hashable, of_qos: bool) -> None:
        name = MINUTES + resource if scope in (GROUP_MINUTES, JOB_MINUTES) else resource
        cap = Cap(group, name, most, reason_of(scope, resource, of_qos))
        if scope in (PER_JOB, PER_NODE, JOB_MINUTES, AT_LEAST):
            terms.own_caps.append((scope, cap))
        else:
            (terms.submit_caps if resource == SUBMITTED else terms.caps).append(cap)

    for qos in terms.qoses:
        whose = {PER_USER: terms.job.user, PER_ACCOUNT: member.parent}
        for (scope, resource), most in qos.bounds.items():
            if (scope, resource) not in settled:
                add(scope, resource, most, (qos.name, whose.get(scope)), True)
        settled.update(qos.bounds)
    for above in member.upwards():
        for (scope, resource), most in above.rules.bounds.items():
            if (scope, resource) not in settled:
                add(scope, resource, most, member if scope == PER_USER else above, False)
        settled.update(kind for kind in above.rules.bounds if kind[0] not in (GROUP, GROUP_MINUTES))


def requested(terms: Terms, largest_only: bool) -> Tres:
    """Return the TRES that the job asks for, which are the least that it can be allocated."""
    demand = terms.demand
    tasks = [Part(task_of(ask, demand.partition, demand.select)[0], pods) for ask, pods in terms.job.parts]
    return _complete(tres_of(total_of(tasks)), min(demand.min_nodes, len(terms.job.waiting)), terms, largest_only)


def allocated(terms: Terms, by_node: ByNode, table: NodeTable, largest_only: bool) -> Tres:
    total: Resources = {}
    typed: Counter[str] = Counter()
    for row, amounts in by_node.items():
        add_resources(total, amounts)
        if GPU in amounts and (kind := table.gpu_type(row)):
            typed[f"{GRES_GPU}:{kind}"] += amounts[GPU]
    return _complete(tres_of(total) | typed, len(by_node), terms, largest_only)


def over_own_cap(terms: Terms, tres: Tres, is_final: bool = True) -> str | None:
    """Return the reason of the first limit on the job alone that it breaks. Amounts that are not final may grow."""
    amounts: dict[str, float] = {**with_minutes(tres, terms.limit), WALL: terms.limit}
    for scope, (_, name, most, reason) in terms.own_caps:
        amount = amounts.get(name, 0)
        if scope == AT_LEAST:
            is_broken = is_final and amount < most
        else:
            is_broken = (is_final and amount / tres[NODE] > most) if scope == PER_NODE else amount > most
        if is_broken:
            return reason
    return None


def with_minutes(tres: Tres, seconds: float) -> Tres:
    minutes = min(seconds / 60, _YEAR_MINUTES)
    return tres | {MINUTES + name: int(amount * minutes) for name, amount in tres.items()}


class SlurmLimits(Limits):
    """Counts TRES as they are allocated. A node counts once for a group, however many of its jobs are there."""

    def __init__(
        self, runs: Callable[[], Iterable[Run]], ledger: Ledger, table: NodeTable, largest_only: bool, now: float
    ) -> None:
        super().__init__(runs, lambda job: terms_of(job).caps)
        self._ledger, self._table, self._largest_only, self._now = ledger, table, largest_only, now

    def wanted(self, job: Job) -> Resources:
        terms = terms_of(job)
        return with_minutes(requested(terms, self._largest_only), terms.limit) | {JOBS: int(not job.runs)}

    def used(self, run: Run) -> Resources:
        terms = terms_of(run.job)
        if not terms.caps:
            return {}
        left = terms.limit - run.spent - run.run_time(self._now) if terms.limit < inf else inf
        tres = with_minutes(self.tres(terms, self._ledger.holding(run).by_node), max(0.0, left))
        return tres | {JOBS: int(run is next(iter(run.job.runs)))}

    def tres(self, terms: Terms, by_node: ByNode) -> Tres:
        return allocated(terms, by_node, self._table, self._largest_only)

    def before_selection(self, terms: Terms) -> str | None:
        """Return the reason of a limit that the job breaks on any nodes."""
        if not terms.caps:
            return None
        return self._first_broken(terms, requested(terms, self._largest_only) | {NODE: 0}, None)

    def after_selection(self, terms: Terms, by_node: ByNode | None) -> str | None:
        """Return the reason of a limit that the job breaks on these nodes, or as it asks if none were found."""
        tres = requested(terms, self._largest_only) if by_node is None else self.tres(terms, by_node)
        return self._first_broken(terms, tres, by_node) or over_own_cap(terms, tres, by_node is not None)

    def charge(self, run: Run) -> None:
        super().charge(run)
        if "_nodes" in vars(self):
            self._add_nodes(self._nodes, run)

    def _first_broken(self, terms: Terms, tres: Tres, nodes: ByNode | None) -> str | None:
        wanted = with_minutes(tres, terms.limit) | {JOBS: int(not terms.job.runs)}
        for group, name, most, reason in terms.caps:
            if not (more := wanted.get(name, 0)):
                continue
            if name != NODE:
                total = self._held[group][name] + more
            else:
                total = len(self._nodes[group].union(nodes)) if nodes else len(self._nodes[group]) + more
            if total > most:
                return reason
        return None

    @cached_property
    def _nodes(self) -> dict[Hashable, set[int]]:
        nodes: dict[Hashable, set[int]] = defaultdict(set)
        for run in self._runs():
            self._add_nodes(nodes, run)
        return nodes

    @staticmethod
    def _add_nodes(nodes: dict[Hashable, set[int]], run: Run) -> None:
        for cap in terms_of(run.job).caps:
            if cap.resource == NODE:
                nodes[cap.group].update(run.rows.values())


def _complete(tres: Tres, nodes: int, terms: Terms, largest_only: bool) -> Tres:
    tres = tres | terms.licenses | {NODE: nodes}
    return tres | {BILLING: int(billing(tres, terms.partition.billing_weights, largest_only))}
