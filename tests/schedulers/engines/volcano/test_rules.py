"""Table tests of Volcano's pure rules. The expected values follow from upstream's formulas."""

from itertools import count
from pathlib import Path
from random import Random

import pytest

from apiserver.model.apis.gangs import PodGroupSpec
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.input.fields import Field, InputError
from schedulers.cell import Cell
from schedulers.engine import ConfigSource
from schedulers.engines.kube.api import Cycle, Handle, Nodes
from schedulers.engines.volcano.api import Job, Queue, Snapshot, State, Task
from schedulers.engines.volcano.config import read_configuration
from schedulers.engines.volcano.tiers import Tiers
from schedulers.extensions import load
from schedulers.view import View

GPU = "nvidia.com/gpu"
NUMBERS = count()


def configured(config, warnings=None):
    warn = (lambda _, cause: pytest.fail(cause)) if warnings is None else (lambda _, cause: warnings.append(cause))
    return read_configuration(ConfigSource("volcano", Field.of(config, "test"), Path(), warn))


def layout(*tiers):
    return {"tiers": [{"plugins": [{"name": p} if isinstance(p, str) else p for p in tier]} for tier in tiers]}


def opened(*tiers, total=None, used=None, queues=(), jobs=()):
    """Return the plugins of these tiers at the start of a session."""
    made, total = Tiers(configured(layout(*tiers))), {"pods": 1000} | (total or {"cpu": 100})
    for each in queues:
        each.settle()
    made.open(Snapshot(total, dict.fromkeys(total, 0) | (used or {}), queues, jobs))
    return made


def pod(requests=None, namespace="default", **spec):
    name, containers = f"p{next(NUMBERS)}", [{"name": "main", "resources": {"requests": requests or {}}}]
    metadata = {"name": name, "namespace": namespace, "uid": name}
    return parse_pod({"metadata": metadata, "spec": {"containers": containers, **spec}})


def queue(name="q", **fields):
    return Queue(name, {"metadata": {"creationTimestamp": "2025-01-01T00:00:00Z"}}, **fields)


def job(in_queue=None, running=0, pending=0, each=None, **fields):
    in_queue = in_queue or queue()
    made = Job(f"default/j{(number := next(NUMBERS))}", number, True, in_queue, **fields)
    made.join(in_queue)
    for state in [State.RUNNING] * running + [State.PENDING] * pending:
        task(made, state, each)
    return made


def task(of, state=State.PENDING, requests=None, role="", **spec):
    made = Task(pod(**spec), of, {"cpu": 1} if requests is None else requests, role, next(NUMBERS), state)
    of.tasks[made.pod.uid] = made
    of.count(made, 1)
    return made


def tasks_of(a_job):
    return list(a_job.tasks.values())


@pytest.mark.parametrize(
    ("specs", "asked", "deserved"),
    [
        ([{"weight": 2}, {"weight": 3}], [100, 100], [40, 60]),
        ([{"weight": 2}, {"weight": 3}], [40, 80], [40, 60]),
        ([{}, {}], [20, 100], [20, 80]),
        ([{}, {}], [20, 30], [20, 30]),
        ([{}, {}, {"weight": 2}], [10, 100, 100], [10, 30, 60]),
        ([{}, {}, {}], [10, 40, 100], [10, 40, 50]),  # takes three rounds
        ([{}, {}, {}], [100, 100, 100], [33, 33, 33]),
        ([{"capability": {"cpu": 10}}, {}], [100, 100], [10, 90]),
        ([{"guarantee": {"cpu": 70}}, {}], [100, 100], [70, 30]),
        ([{"guarantee": {"cpu": 30}}, {}], [5, 100], [30, 70]),
        ([{"guarantee": {"cpu": 30}}, {}], [None, 100], [None, 70]),  # a queue without jobs keeps its guarantee
        ([{"weight": 9}, {}], [None, 100], [None, 100]),
    ],
)
def test_proportion_divides_the_cluster_by_weight_within_requests_and_limits(specs, asked, deserved):
    queues = [queue(f"q{index}", **spec) for index, spec in enumerate(specs)]
    jobs = [cpu and job(each, pending=1, each={"cpu": cpu}) for each, cpu in zip(queues, asked, strict=True)]
    tiers = opened(["proportion"], queues=queues)

    any_pod = pod()

    def largest_task(of):
        return max(cpu for cpu in range(102) if tiers.is_allocatable(Task(any_pod, of, {"cpu": cpu}, "", 0, None)))

    assert [each and largest_task(each) for each in jobs] == deserved


@pytest.mark.parametrize(
    ("allocated", "overused"),
    [({"cpu": 49, GPU: 4}, False), ({"cpu": 50, GPU: 3}, False), ({"cpu": 50, GPU: 4}, True)],
)
def test_a_queue_is_overused_only_when_it_has_its_share_of_every_resource(allocated, overused):
    queues, total = [queue("a"), queue("b")], {"cpu": 100, GPU: 8, "pods": 2}
    task(job(queues[0], pending=1, each=total), State.RUNNING, allocated)
    job(queues[1], pending=1, each=total)
    assert opened(["proportion"], total=total, queues=queues).is_overused(queues[0]) == overused


@pytest.mark.parametrize(("priority", "order"), [(0, "ba"), (1, "ab")])
def test_queues_go_by_priority_and_then_by_the_used_part_of_their_share(priority, order):
    queues = [queue("a", priority=priority), queue("b", weight=3)]
    job(queues[0], running=2, pending=9, each={"cpu": 10})  # has 20 of 25
    job(queues[1], running=3, pending=9, each={"cpu": 10})  # has 30 of 75
    assert "".join(each.name for each in sorted(queues, key=opened(["proportion"], queues=queues).queue_key)) == order


@pytest.mark.parametrize(("running", "victims"), [(5, 0), (6, 1), (10, 5)])
def test_proportion_reclaims_only_while_a_queue_exceeds_its_share(running, victims):
    queues = [queue("a"), queue("b")]
    holder, claimant = job(queues[0], running, each={"cpu": 10}), job(queues[1], pending=9, each={"cpu": 10})
    tiers = opened(["proportion"], queues=queues)
    assert len(tiers.reclaimable(tasks_of(claimant)[0], tasks_of(holder))) == victims


@pytest.mark.parametrize(("minimum_of_running", "inqueue", "most"), [(6, 0, 4), (2, 0, 8), (2, 3, 5)])
def test_proportion_enqueues_within_the_capability_and_ignores_elastic_usage(minimum_of_running, inqueue, most):
    capped = queue(capability={"cpu": 10})
    job(capped, running=6, min_resources={"cpu": minimum_of_running}, phase="Running")
    waiting = job(capped, min_resources={"cpu": inqueue}, phase="Inqueue")
    tiers = opened(["proportion"], queues=[capped], jobs=[waiting])
    answers = [tiers.why_not_enqueued(job(capped, min_resources={"cpu": cpu})) for cpu in (most, most + 1)]
    assert answers == [None, "queue resource quota insufficient"]


@pytest.mark.parametrize(
    ("factor", "used", "inqueue", "most"),
    [(None, 0, 0, 120), (None, 50, 30, 40), (1, 50, 0, 50), (2, 100, 10, 90), (0.5, 0, 0, 120)],
)
def test_overcommit_enqueues_up_to_a_multiple_of_the_cluster(factor, used, inqueue, most):
    plugin = {"name": "overcommit", "arguments": {"overcommit-factor": factor}}
    tiers = opened([plugin], used={"cpu": used}, queues=[job(min_resources={"cpu": inqueue}, phase="Inqueue").queue])
    largest, too_large = (job(min_resources={"cpu": cpu}) for cpu in (most, most + 1))
    assert tiers.why_not_enqueued(largest) is None
    assert tiers.why_not_enqueued(too_large) == "resource in cluster is overused"
    tiers.enqueued(largest)
    assert tiers.why_not_enqueued(job(min_resources={"cpu": 1}))


@pytest.mark.parametrize(
    ("running", "each", "share"),
    [
        (0, {"cpu": 1}, 0),
        (3, {"cpu": 1, "memory": 4}, 2 / 3),
        (2, {"cpu": 3, "memory": 1}, 2 / 3),
        (1, {"cpu": 3}, 1 / 3),
    ],
)
def test_drf_orders_jobs_by_their_largest_share_of_any_resource(running, each, share):
    tiers = opened(["drf"], total={"cpu": 9, "memory": 18})  # the cluster of the DRF paper
    assert tiers.job_key(job(running=running, each=each))[0] == pytest.approx(share)


@pytest.mark.parametrize(("own", "others", "victims"), [(0, 4, 3), (1, 4, 2), (2, 4, 1), (3, 4, 0), (0, 1, 0)])
def test_drf_preempts_while_the_victim_keeps_at_least_the_preemptors_share(own, others, victims):
    assert len(opened(["drf"]).preemptable(task(job(running=own)), tasks_of(job(running=others)))) == victims


@pytest.mark.parametrize(
    ("states", "ready", "pipelined", "valid"),
    [
        ("Pending Pending", False, False, 2),
        ("Allocated Pending", False, False, 2),
        ("Allocated Pipelined", False, True, 2),
        ("Allocated Bound Pending", True, True, 3),
        ("Running Succeeded", True, True, 2),
        ("Running Failed", False, False, 1),
        ("Running Releasing", False, False, 1),
    ],
)
def test_gang_counts_tasks_towards_a_minimum_of_two(states, ready, pipelined, valid):
    tiers, gang = opened(["gang"]), job(min_member=2)
    for state in states.split():
        task(gang, State(state))
    assert (tiers.is_ready(gang), tiers.is_pipelined(gang), tiers.is_starving(gang)) == (
        ready,
        pipelined,
        not pipelined,
    )
    too_few = f"Not enough valid tasks for gang-scheduling, valid: {valid}, min: 2"
    assert tiers.why_invalid(gang) == (too_few if valid < 2 else None)


@pytest.mark.parametrize(
    ("min_member", "roles", "ready"), [(2, "ps worker", True), (2, "worker worker", False), (1, "worker worker", True)]
)
def test_gang_needs_each_roles_minimum_if_min_member_covers_them_all(min_member, roles, ready):
    gang = job(min_member=min_member, spec=PodGroupSpec(min_task_member={"ps": 1, "worker": 1}))
    for role in roles.split():
        task(gang, State.RUNNING, role=role)
    assert opened(["gang"]).is_ready(gang) == ready


@pytest.mark.parametrize(("min_member", "victims"), [(0, 4), (1, 3), (4, 0), (5, 0)])
def test_gang_gives_up_only_tasks_above_the_minimum(min_member, victims):
    tiers, candidates = opened(["gang"]), tasks_of(job(running=4, min_member=min_member))
    assert (
        tiers.preemptable(task(job()), candidates) == tiers.reclaimable(task(job()), candidates) == candidates[:victims]
    )


@pytest.mark.parametrize(
    ("victims_job", "victims_own", "evicted"),
    [(4, 9, True), (5, 0, False), (6, 0, False), ("same", 4, True), ("same", 5, False)],
)
def test_priority_compares_jobs_and_within_one_job_tasks(victims_job, victims_own, evicted):
    preemptor = task(job(priority=5), priority=5)
    owner = preemptor.job if victims_job == "same" else job(priority=victims_job)
    assert (
        bool(opened(["priority"]).preemptable(preemptor, [task(owner, State.RUNNING, priority=victims_own)])) == evicted
    )


def test_tasks_go_by_priority_and_then_by_age():
    owner = job()
    low, old, new = (task(owner, priority=priority) for priority in (1, 2, 2))
    assert sorted([low, new, old], key=opened(["priority"]).task_key) == [old, new, low]


@pytest.mark.parametrize(
    ("spec", "evicted"),
    [
        ({}, True),
        ({"namespace": "kube-system"}, False),
        ({"priorityClassName": "system-cluster-critical"}, False),
        ({"priorityClassName": "system-node-critical"}, False),
    ],
)
def test_conformance_protects_the_systems_pods(spec, evicted):
    assert bool(opened(["conformance"]).reclaimable(task(job()), [task(job(), State.RUNNING, **spec)])) == evicted


@pytest.mark.parametrize(
    ("tiers", "victims_priority", "victims"),
    [
        ([["priority", "gang"]], 0, 1),
        ([["priority", "gang"]], 9, 0),
        ([["priority"], ["gang"]], 0, 3),
        ([["priority"], ["gang"]], 9, 1),
        ([["gang"], ["priority"]], 0, 1),
        ([["priority", {"name": "gang", "enablePreemptable": False}]], 0, 3),
        ([["predicates"]], 0, 0),
        ([["priority", "conformance"]], 9, 0),
    ],
)
def test_victims_are_the_intersection_within_the_first_tier_that_leaves_any(tiers, victims_priority, victims):
    candidates = tasks_of(job(running=3, min_member=2, priority=victims_priority))
    assert len(opened(*tiers).preemptable(task(job(priority=5)), candidates)) == victims


@pytest.mark.parametrize(
    ("tiers", "starving"),
    [([["priority"], ["gang"]], True), ([["priority", "gang"]], False), ([["drf"], ["priority"]], True), ([], False)],
)
def test_the_first_tier_that_defines_starving_decides_for_a_ready_job_with_a_pending_task(tiers, starving):
    assert opened(*tiers).is_starving(job(running=1, pending=1, min_member=1)) == starving


@pytest.mark.parametrize(
    ("tiers", "order"),
    [
        ([], "large small unready high"),
        ([["priority", "gang"], ["drf"]], "high unready small large"),
        ([["gang"], ["priority"]], "unready high large small"),
        ([["drf", "priority"]], "small high large unready"),
    ],
)
def test_the_first_plugin_that_tells_two_jobs_apart_orders_them(tiers, order):
    jobs = {"large": job(running=2), "small": job(running=1)}
    jobs |= {"unready": job(running=3, min_member=4), "high": job(running=2, priority=1)}
    key = opened(*tiers).job_key
    assert sorted(jobs, key=lambda name: key(jobs[name])) == order.split()


@pytest.mark.parametrize(
    ("arguments", "requests", "points"),
    [
        ({}, {"cpu": 2, "memory": "2Gi"}, 50),  # 6/8 of the CPU, and 4/16 of the memory
        ({}, {"cpu": 1}, 62.5),
        ({"binpack.weight": 10}, {"cpu": 1}, 625),
        ({"binpack.cpu": 3}, {"cpu": 2, "memory": "2Gi"}, 62.5),
        ({}, {"cpu": 2, GPU: 1}, 75),
        ({"binpack.resources": GPU}, {"cpu": 2, GPU: 1}, 50),
        ({"binpack.resources": GPU, f"binpack.resources.{GPU}": 4}, {"cpu": 2, GPU: 1}, 35),
        ({}, {}, 0),
        ({}, {"cpu": 5, "memory": "2Gi"}, 0),  # the CPU does not fit
    ],
)
def test_binpack_scores_the_weighted_fullness_of_the_requested_resources(arguments, requests, points):
    cell, allocatable = Cell(), {"cpu": "8", "memory": "16Gi", GPU: "4"}
    cell.set_node("n", parse_node({"metadata": {"name": "n"}, "status": {"allocatable": allocatable}}))
    cell.assume(pod({"cpu": 4, "memory": "2Gi"}), "n")
    cycle, handle = Cycle(pod(requests), View(cell, 0.0)), Handle(cell, Random(0))
    parts = configured(layout([{"name": "binpack", "arguments": arguments}])).node_plugins()
    scores = [(load(each.source)(each.args, handle), each.weight) for each in parts]
    assert sum(weight * score.score(cycle, cell.rows[0]) for score, weight in scores) == points * 100
    assert sum(weight * score.score_nodes(cycle, Nodes.of(cell))[0] for score, weight in scores) == points * 100


def test_the_default_configuration_is_the_one_that_upstream_ships():
    config = configured(None)
    assert (config.actions, config.period) == (("enqueue", "allocate", "backfill"), 1)
    tiers = [" ".join(plugin.name for plugin in tier) for tier in config.tiers]
    assert tiers == ["priority gang conformance", "overcommit drf predicates proportion nodeorder binpack"]
    assert {each.name for tier in config.tiers for each in tier if each.disabled == ("preemptable",)} == {"gang", "drf"}
    weights = {each.name: each.weight / 100 for each in config.node_plugins() if each.weight}
    ones = dict.fromkeys(("leastrequested", "balancedresource", "imagelocality", "binpack"), 1) | {
        "binpack's hundredths": 0.01
    }
    assert weights == ones | {"nodeaffinity": 2, "podaffinity": 2, "podtopologyspread": 2, "tainttoleration": 3}


def test_a_configuration_is_read_from_its_config_map():
    text = "actions: 'reclaim,allocate'\ntiers: [{plugins: [{name: gang, enabledJobOrder: false}]}]"
    config = configured({"kind": "ConfigMap", "data": {"volcano-scheduler.conf": text}})
    assert (config.actions, config.tiers[0][0].disabled) == (("reclaim", "allocate"), ("job_order",))


@pytest.mark.parametrize(
    "plugin", [{"name": "predicates", "enablePredicate": False}, {"name": "nodeorder", "enableNodeOrder": False}]
)
def test_a_switch_turns_off_a_plugins_filters_or_scores(plugin):
    def active(entry):
        return [each for each in configured(layout([entry])).node_plugins() if each.filters or each.weight]

    assert active(plugin["name"])
    assert not active(plugin)


@pytest.mark.parametrize(
    ("config", "warning"),
    [
        ({"actions": "preempt, allocate"}, "never binds"),
        ({"actions": "allocate, shuffle"}, "shuffle is not emulated"),
        ({"configurations": [{"name": "enqueue", "arguments": {"overcommit-factor": 2}}]}, "has no effect"),
        (layout(["tdm"]), "tdm is not emulated"),
        (layout([{"name": "drf", "enabledHierarchy": True}]), "has no effect"),
        (layout([{"name": "binpack", "arguments": {"binpack.wieght": 2}}]), "Did you mean binpack.weight"),
    ],
)
def test_what_has_no_effect_gets_one_warning(config, warning):
    configured(config, warnings := [])
    assert [warning in each for each in warnings] == [True]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"schedulePeriod": "0s"}, "must be more than 0"),
        (layout(["gang"], ["gang"]), "gang is given twice"),
        (layout([{"name": "gang", "enableJobRedy": False}]), "Did you mean enableJobReady"),
        ({"tier": []}, "Did you mean tiers"),
    ],
)
def test_a_faulty_configuration_is_refused(config, cause):
    with pytest.raises(InputError, match=cause):
        configured(config)
