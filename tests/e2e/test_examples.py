import json
import re
from html import unescape

import pytest

import emulator
from apiserver.model import fast_paths
from emulator.addons.built_in import BUILT_IN
from emulator.report.findings.ranking import findings, opening_line
from emulator.report.page import render_page
from emulator.report.runs import sections_of
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from emulator.scenario.examples import built_in
from tests.support.emulator.true_findings import check_finding

# A built-in's own lines leave room for the real clock. Virtual time is exact.
IN_VIRTUAL_TIME = {
    "broken-gang": ["shared-state: gangs.heldSeconds.cpu == 0"],
    "gang-coscheduling": ["gangs.heldSeconds.cpu < 1"],
    "gang-deadlock": ["gangs.heldSeconds.cpu > 4790"],
    "gang-native": ["gangs.reservedSeconds.cpu > 119", "gangs.reservedSeconds.cpu < 121"],
    "gang-volcano": ["gangs.heldSeconds.cpu == 0"],
    "head-of-line": ["shared-state: workloads.batch.wait.mean < 50ms"],
    "hpa": [
        "at 29s: deployment/web.spec.replicas == 2",  # a pod has no CPU metric before its second scrape
        "at 31s: deployment/web.spec.replicas == 4",
        "at 15m20s: deployment/web.spec.replicas == 2",
    ],
    "kueue-quota": ["queues.team.wait.max >= 60"],
    "neighbours": [
        "at 100s: max(containers.usage_usec where pod == modest-0) > 299900000",
        "max(containers.usage_usec where pod == modest-0) > 313100000",
        "max(containers.usage_usec where pod == modest-0) < 313300000",
    ],
    "omega-surface": ["workloads.batch.wait.mean < 20ms"],
    "omega-think-time": ["shared-state: workloads.batch.wait.mean < 20ms"],
    "throttled": ["min(containers.usage_usec) > 19990000"],
}

# What the first finding of each example speaks of, under the example's own model.
SUBJECTS = {
    "autoscale": r"nodes were added.* pods waited 2\d s to 100 s",
    "broken-gang": "gang lost a member that a kubelet rejected",
    "daemon-set": r"for room.*\n.*untolerated taint",
    "dead-offer": "After kill scheduler/doomed",
    "dedicated": r"tolerating: 2 on \S+ and 2 on \S+\n",
    "drain": "failed.* disruption budget db blocked it",
    "failover": "a standby took over",
    "fragmented": "GPUs stood idle: .* too small a remainder.* of large-least",
    "gang-coscheduling": "none was broken or left partly placed",
    "gang-deadlock": "2 were left partly placed",
    "gang-native": "gangs held 120 CPU-seconds",
    "gang-pools": "gang was neither broken",
    "gang-volcano": "gangs held nothing",
    "gpu-fragmentation": "of the GPUs were allocated",
    "head-of-line": "batch, which shares one turn with service",
    "hpa": "low peaked at 16 replicas.* web peaked at 4 replicas and ended with 2",
    "hpa-and-vpa": "chase each other",
    "karpenter": r"cost of 1\.\d+ for fixed.* cost of 0\.\d+ for flexible",
    "keda": "worker peaked at 8 replicas and ended with 0",
    "kueue-borrowing": "Admitted pods waited .* quota.* borrowed up to 1 nvidia.com/gpu",
    "kueue-bypass": "whole quota of cpu",
    "kueue-manage-all": r"for quota.*\n.*held back unlabelled-0",
    "kueue-provisioning": "for quota.* admitted 1 of 2",
    "kueue-quota": r"whole quota of nvidia.com/gpu \(2\)",
    "leaks": "were evicted.* low on resource: memory",
    "lease-trap": "my-scheduler placed nothing.* Lease",
    "memory-hpa": "cached peaked at 8 replicas and ended with 8",
    "neighbours": "got less CPU",
    "no-election": "50.0% clashed",
    "omega-arrival-rate": "batch was busy .* so jobs queued for it",
    "omega-fairness": "dominant shares",
    "omega-gangs": "Deadlock",
    "omega-mapreduce": "scheduler mapreduce",
    "omega-schedulers": "scheduler batch",
    "over-requested": "requested 100.0% of the cpu and used 5.0%",
    "pinned-loop": "Kubelets rejected .* A loop",
    "replace-pool": "zone a never came back",
    "rollout": "for their controller.*qps",
    "silent-node": "node-1 never came back",
    "spread": "2 on a-0, 2 on b-0 and 2 on c-0",
    "stale-watch": "After delay scheduler/stale.* clashed",
    "stranded": "only its own slice",
    "stuck-nodes": "could not remove 4",
    "throttled": "limited-0 was throttled.* 112.5 ms",
    "unnoticed": "ran against an anti-affinity",
    "volcano-queues": r"heavy \(weight 3\) holds 12 and light \(weight 1\) holds 4",
    "wide-job": "for room.* 1 of wide",
    **dict.fromkeys(("crowded", "fewer-conflicts", "omega-conflicts", "race"), "for conflicts.* clashed"),
    **dict.fromkeys(("omega-faithful", "omega-surface", "omega-think-time", "omega-unchecked"), "scheduler service"),
    **dict.fromkeys(("omega-preemption", "preemption"), "were preempted"),
    **dict.fromkeys(("operators", "two-teams"), "for quota"),
}
TOLD_FROM_TABLES = ("stuck-nodes", "throttled")  # the command has only the figures, so it leads with something else
# Between them, the reports of these examples have every kind of section. Drawing them all would take five seconds.
DRAWN = ("race", "autoscale", "hpa", "fragmented", "kueue-quota", "volcano-queues", "failover", "drain", "throttled")


def check_subject(name, result):
    first = findings({name: result}, BUILT_IN.meters)[0]
    assert re.search(SUBJECTS[name], first.text), first.text
    if name in DRAWN:
        page = render_page(name, sections_of({name: result}, BUILT_IN.meters, BUILT_IN.sections))
        shown = re.search(r'<ul class="findings">\s*<li>(.*?) <a class="behind" data-run="(.*?)"', page)
        assert (unescape(shown[1]), shown[2]) == (first.lead, name)
        assert f'<script type="application/octet-stream" data-run="{name}">' in page


def check_first_findings(name, scenario, results):
    for model, result in results.items():
        first = findings({model: result}, BUILT_IN.meters)[0]
        check_finding(first, result, scenario.warmup)
        if name not in TOLD_FROM_TABLES:
            assert first.text.startswith(opening_line(result, BUILT_IN.meters))
    if len(results) > 1:
        compared = findings(results, BUILT_IN.meters)
        check_finding(compared[0], results[compared[0].run], scenario.warmup)
        assert compared[0].harm == max(each.harm for each in compared)


@pytest.fixture(scope="module", params=built_in())
def example(request):
    """Return an example's name, the overrides that add its stricter lines, and its result under its own model."""
    name = request.param
    lines = json.dumps([*load_scenario(name).document["expect"], *IN_VIRTUAL_TIME.get(name, ())])
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(fast_paths.VARIABLE, raising=False)
        return name, [f"expect={lines}"], run_virtual(load_scenario(name, [f"expect={lines}"]))


@pytest.mark.filterwarnings("ignore:.*waits for the Lease")
def test_every_expect_line_of_a_built_in_holds_and_its_first_finding_is_true(example):
    name, overrides, own = example
    scenario = load_scenario(name)
    assert scenario.expectations
    assert scenario.warnings == [] or name == "lease-trap"  # its warning is what it shows
    results = {}
    for model in sorted({line.model or own.model for line in scenario.expectations}):
        settings = [f"concurrency.model={model}", *overrides]
        result = results[model] = own if model == own.model else emulator.run(name, overrides=settings)
        assert result.expect
        assert result.broken == [], model
    check_first_findings(name, scenario, results)
    check_subject(name, own)


# Objects and events are compared parsed, as a fast path may store an object's keys in another order.
PARSERS = {
    "objects.json": json.load,
    "events.jsonl": lambda file: [json.loads(line) for line in file],
}


def figures(result):
    return result | {"wallSeconds": None}


def contents(result, name):
    with result.open(name) as file:
        return PARSERS.get(name, list)(file)


def test_an_example_gives_the_same_result_without_the_fast_paths(example, monkeypatch):
    name, overrides, fast = example
    monkeypatch.delenv(fast_paths.VARIABLE, raising=False)
    without_files = run_virtual(load_scenario(name, overrides), with_files=False)
    monkeypatch.setenv(fast_paths.VARIABLE, "1")
    plain = run_virtual(load_scenario(name, overrides))
    assert plain.digest
    assert figures(fast) == figures(plain)
    assert figures(without_files) == figures(plain)
    assert fast.files.keys() == plain.files.keys() >= PARSERS.keys()
    for file in plain.files:
        assert contents(fast, file) == contents(plain, file), file


def test_the_wide_job_starves_under_the_engines_that_reserve_nothing():
    results = emulator.compare("wide-job", engines=["kube", "volcano", "slurm", "lsf", "yarn"])
    assert [name for name, result in results.items() if result.workloads.wide.neverStarted] == [
        "kube",
        "volcano",
        "lsf",
    ]
    assert [name for name, result in results.items() if result.workloads.small.neverStarted] == ["yarn"]
    assert [line for result in results.values() for line in result.broken] == []
    shown = " ".join(each.text for each in findings(results, BUILT_IN.meters)[:12])
    assert "and kube, volcano and lsf the fewest (0.0%)" in shown
