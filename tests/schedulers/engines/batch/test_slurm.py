import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emulator
from emulator.runtime.loading import load_scenario
from schedulers.engines.batch.tree import Branch
from schedulers.engines.slurm.accounting import Association
from schedulers.engines.slurm.fair_share import classic
from tests.support.batch import batch_job as job
from tests.support.batch import ends, play, reasons, scenario, starts

EASY = {"SchedulerParameters": "bf_interval=0,bf_reservations=1,bf_resolution=1"}
TIERS = {"PreemptType": "preempt/partition_prio", "PartitionName": ["DEFAULT Nodes=ALL", "low Default=YES"]}
TIERS["PartitionName"].append("high PriorityTier=2")


@settings(max_examples=12)
@given(st.lists(st.tuples(*(st.integers(1, most) for most in (3, 2, 40))), min_size=4, max_size=8))
def test_easy_backfill_never_delays_the_reserved_job(drawn):
    """With true limits, a job with a reservation starts when it would if no later job had come."""
    jobs = [job("first", 3, 30, cpu=2, limit=30), job("wide", 4, 10, at=1, cpu=2, limit=10)]
    jobs += [job(f"j{i}", n, run, at=2 + i, cpu=cpu, limit=run) for i, (n, cpu, run) in enumerate(drawn)]
    crowded, alone = (starts(play("slurm", EASY, *each, nodes=3, cpu=4)) for each in (jobs, jobs[:2]))
    assert all(crowded[name] <= start for name, start in alone.items())


@pytest.mark.parametrize(("config", "short"), [(EASY, 2), ({}, 30), ({"SchedulerType": "sched/builtin"}, 110)])
def test_a_short_job_jumps_the_queue_when_backfill_next_runs(config, short):
    jobs = job("a", 3, 100, limit=100), job("wide", 4, 10, at=1, limit=10), job("short", 1, 5, at=2, limit=20)
    found = starts(play("slurm", config, *jobs, job("long", 1, 5, at=3, limit=200)))
    assert found == {"a": 0, "wide": 100, "short": short, "long": 110}


def test_jobs_beyond_the_queue_depth_wait_for_the_full_pass():
    config = {"SchedulerType": "sched/builtin", "SchedulerParameters": "default_queue_depth=1,sched_interval=60"}
    jobs = (job(name, 1, 99, at=1) for name in "abc")
    assert starts(play("slurm", config, *jobs)) == {"a": 1, "b": 1, "c": 60}  # Slurm tries one more than the depth


@pytest.mark.parametrize("latency", [{"request": 0, "watch": 0}, {}])
def test_a_job_is_killed_at_its_limit_and_one_that_just_makes_it_is_not(latency):
    result = play("slurm", None, job("over", 2, 500, limit=60), job("exact", 2, 60, limit=60), latency=latency)
    assert ends(result) == pytest.approx({"over": 60, "exact": 60}, abs=0.05)
    fates = {(row["workload"], row["phase"], row["reason"]) for row in result.table("pods")}
    assert (fates, result.pods.created) == ({("over", "Failed", "DeadlineExceeded"), ("exact", "Succeeded", "")}, 4)


@pytest.mark.parametrize(("limit", "end", "succeeded"), [(60, 61, 2), (120, 122, 4), (150, 152, 6)])
def test_the_waves_of_a_job_share_its_limit(limit, end, succeeded):
    """The Job controller takes a second to make each further wave."""
    result = play("slurm", None, job("w", 6, 50, limit=limit) | {"parallelism": 2})
    assert (ends(result), result.pods.succeeded) == ({"w": end}, succeeded)


@pytest.mark.parametrize("model", ["unchecked-binding", "shared-state"])
def test_a_suspended_job_ends_later_by_just_the_time_that_it_was_suspended(model):
    jobs = job("low", 4, 100, limit=100), job("high", 4, 25, at=10, queue="high")
    result = play("slurm", TIERS | {"PreemptMode": "SUSPEND,GANG"}, *jobs, concurrency={"model": model})
    assert (starts(result)["high"], ends(result), result.pods.succeeded) == (10, {"low": 125, "high": 35}, 8)


def test_a_suspended_job_would_keep_its_memory():
    jobs = job("low", 4, 100, memory="6Gi"), job("high", 4, 25, at=10, memory="6Gi", queue="high")
    assert starts(play("slurm", TIERS | {"PreemptMode": "SUSPEND,GANG"}, *jobs))["high"] == 100


@pytest.mark.parametrize(("mode", "low_ends"), [("CANCEL", 10), ("REQUEUE", 280)])
def test_a_preempted_job_is_cancelled_or_starts_over(mode, low_ends):
    result = play("slurm", TIERS | {"PreemptMode": mode}, job("low", 4, 100), job("high", 2, 25, at=10, queue="high"))
    assert (ends(result), result.pods.preempted) == ({"low": low_ends, "high": 35}, 4)


def test_a_qos_preempts_those_that_it_names_after_their_grace():
    config = {"PreemptType": "preempt/qos", "PreemptMode": "CANCEL"}
    config |= {"QOSName": ["spot GraceTime=7", "urgent Preempt=spot"]}
    jobs = job("safe", 2, 100), job("spot", 2, 100, qos="spot"), job("urgent", 2, 5, at=10, qos="urgent")
    assert ends(play("slurm", config, *jobs)) == {"safe": 100, "spot": 17, "urgent": 22}


@pytest.mark.parametrize(
    ("waiting", "order"),
    [("gold bronze", "gold bronze"), ("y gold bronze", "gold bronze y"), ("x bronze normal", "bronze x normal")],
)
def test_a_job_passes_those_that_it_may_preempt_and_otherwise_priority_decides(waiting, order):
    config = {"PreemptType": "preempt/qos", "PreemptMode": "CANCEL", "PriorityWeightQOS": 10000}
    config["QOSName"] = ["x Priority=500", "y Priority=9", "gold Priority=1000 Preempt=x", "bronze Preempt=x,y"]
    jobs = [job(qos, 4, 10, at=1 + i, qos=qos) for i, qos in enumerate(waiting.split())]
    found = starts(play("slurm", config, job("first", 4, 10), *jobs))
    assert sorted(found, key=found.get) == ["first", *order.split()]


def test_a_job_that_a_qos_suspended_resumes_after_its_preemptors_and_before_other_jobs():
    config = {"PreemptType": "preempt/qos", "PreemptMode": "SUSPEND,GANG", "QOSName": ["spot", "hi Preempt=spot"]}
    jobs = job("spot", 4, 50, qos="spot"), job("a", 4, 10, at=5, qos="hi"), job("b", 4, 10, at=7, qos="hi")
    assert ends(play("slurm", config, *jobs, job("other", 4, 10, at=8))) == {"a": 15, "b": 25, "spot": 70, "other": 80}


def test_jobs_of_an_oversubscribed_partition_take_turns():
    config = {"PreemptMode": "GANG", "PartitionName": "p Nodes=ALL Default=YES OverSubscribe=FORCE:2"}
    result = play("slurm", config, job("a", 4, 50), job("b", 4, 50, at=1), job("c", 4, 5, at=2))
    assert (starts(result), ends(result)) == ({"a": 0, "b": 30, "c": 90}, {"a": 80, "b": 105, "c": 95})


@pytest.mark.parametrize(("half_life", "first"), [("7-0", "light"), ("10", "heavy")])
def test_a_heavy_users_priority_sinks_and_recovers_with_the_half_life(half_life, first):
    """4,000 CPU seconds fall below the light user's 300 after about four half-lives."""
    config = {"PriorityWeightFairshare": 1000, "PriorityDecayHalfLife": half_life, "PriorityCalcPeriod": 1}
    past = job("binge", 4, 1000, user="heavy"), job("snack", 1, 300, at=4000, user="light")
    now = [job(user, 4, 10, at=4310, user=user) for user in ("heavy", "light")[:: 1 if first == "light" else -1]]
    assert starts(play("slurm", config, *past, *now))[first] == 4310


def test_classic_fair_share_gives_the_figure_in_slurms_manual():
    root, shares = Branch("root", Association()), lambda n, user=False: Association(user, n)
    a, d = root.add("a", shares(40)), root.add("d", shares(60))
    b, c = a.add("b", shares(30)), a.add("c", shares(10))
    user = b.add("u", shares(1, True))
    usage = {root: 1.0, a: 0.45, b: 0.2, c: 0.25, d: 0.25, user: 0.2}
    assert classic(root, usage.get, 1)[user] == pytest.approx(0.408479, abs=1e-6)


@pytest.mark.filterwarnings("ignore:.*these keys have no effect")
def test_a_slurm_conf_gives_weights_partitions_limits_and_one_warning(tmp_path):
    (tmp_path / "slurm.conf").write_text(
        "ClusterName=x # ours\nSlurmdPort=6818\nAccountingStorageEnforce=limits\nNodeName=n-[0-2] Weight=9\n"
        "PartitionName=p Default=YES Nodes=n-[0-3] \\\n MaxTime=1:00:00\nQOSName=normal MaxJobsPerUser=1\n"
        "AccountName=lab GrpTRES=cpu=1\n"
    )
    jobs = [job("one", 1, 99, user="u"), job("two", 1, 99, user="u"), job("long", 1, 9, limit="2h")]
    jobs += [job("lab", 2, 9, account="lab"), job("wide", 4, 9, user="v"), job("behind", 1, 9, at=1, user="w")]
    whole = scenario("slurm", str(tmp_path / "slurm.conf"), *jobs, duration=10)
    result = emulator.run(whole)
    assert [row["node"] for row in result.table("pods") if row["node"]] == ["n-3"]
    assert reasons(result) == {
        "two": "QOSMaxJobsPerUserLimit",
        "long": "PartitionTimeLimit",
        "lab": "AssocGrpCpuLimit",
        "wide": "Resources",
        "behind": "Priority",
    }
    (warning,) = load_scenario(whole).warnings
    assert warning.endswith("no effect here: ClusterName, SlurmdPort")


def test_a_users_plugin_refuses_orders_and_ranks(tmp_path):
    (tmp_path / "site.py").write_text(
        "from schedulers.engines.batch.plugins import BatchPlugin\nclass Site(BatchPlugin):\n"
        "    def refuse(self, job): return 'banned' if job.user == 'eve' else None\n"
        "    def priority(self, job): return -len(job.waiting)\n"
        "    def rank(self, job, node): return node.name == 'n-2'\n"
    )
    jobs = job("wide", 4, 10), job("small", 1, 10), job("eve", 1, 10, user="eve")
    result = play("slurm", {"Plugins": f"{tmp_path}/site.py:Site"}, *jobs)
    assert (starts(result), reasons(result)["eve"][-6:]) == ({"small": 0, "wide": 10}, "banned")
    assert [row["node"] for row in result.table("pods") if row["workload"] == "small"] == ["n-2"]


BY_QOS = {"PreemptType": "preempt/qos", "PreemptMode": "CANCEL"}


@pytest.mark.parametrize(
    ("config", "warning"),
    [
        (BY_QOS | {"QOSName": ["low", "hi Preempt=lwo"]}, "'lwo' is not a QOS, and has no effect. Did you mean low?"),
        ({"QOSName": "q Flags=DenyOnLimit,NoDecay"}, "these flags have no effect here: NoDecay"),
        ({"NodeName": "n-0,zz-[0-3] Weight=5"}, "NodeName: no node or pool at the start matches zz-[0-3]"),
        ({"PartitionName": "p Nodes=n,m"}, "partition p: no node or pool at the start matches m"),
        ({"QOSName": ["lo", "hi Preempt=lo"]}, "Preempt: has no effect without PreemptType=preempt/qos"),
        ({"PreemptExemptTime": 5}, "has no effect without a PreemptType"),
        (BY_QOS | {"PartitionName": "p GraceTime=9"}, "without PreemptType=preempt/partition_prio"),
        (BY_QOS | {"PartitionName": "p PreemptMode=OFF"}, "without PreemptType=preempt/partition_prio"),
        ({"QOSName": ["a Priority=1", "b Priority=2"]}, "a PriorityWeightQOS above 0"),
        ({"UserName": "ann Fairshare=3"}, "a PriorityWeightFairshare above 0"),
        ({"TopologyPlugin": "topology/tree"}, "change how Slurm schedules, but are ignored here: TopologyPlugin"),
        ({"TopologyPlugin": "topology/none"}, "these keys have no effect here: TopologyPlugin"),
        ({"SchedulerParameters": "bf_busy_nodes"}, "but are ignored here: bf_busy_nodes"),
        ({"SchedulerParameters": "bf_continue"}, "have no effect here: bf_continue"),
        ({"PartitionName": "p QOS=site"}, "without a QOSName line that gives the limits of this QOS"),
        ({"AccountingStorageEnforce": "limts"}, "Did you mean limits?"),
        ({"AccountingStorageEnforce": "associations,limits"}, "have no effect here: associations"),
        ({"PartitionName": "p State=UPP"}, "'UPP' is not a state, and has no effect. Did you mean UP?"),
        (BY_QOS | {"QOSName": ["lo GraceTime=9", "hi Preempt=lo Priority=9"], "NodeName": "n-[0-3]"}, None),
        ({"PartitionName": "p State=down PreemptMode=OFF GraceTime=0 PriorityJobFactor=1"}, None),
    ],
)
def test_a_setting_that_comes_to_nothing_gets_a_warning(config, warning):
    found = load_scenario(scenario("slurm", config)).warnings
    assert [each[-len(warning or "") :] for each in found] == [warning] * bool(warning)


@pytest.mark.filterwarnings("ignore:.*is not a state")
@pytest.mark.parametrize(("state", "started"), [("UPP", {"a": 0}), ("DOWN", {})])
def test_only_a_known_state_takes_a_partition_down(state, started):
    assert starts(play("slurm", {"PartitionName": f"p Nodes=ALL Default=YES State={state}"}, job("a", 1, 5))) == started
