from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apiserver.model.emulation.behaviour import Burst
from apiserver.model.values.curve import Horizon, Line
from kubelet.kernel.cgroups import cpu_weight
from kubelet.kernel.shares import CpuGroup
from kubelet.kernel.throttling import bursts_under_quota
from tests.support.node_pods import cgroup, container, finished_at, patch, pool, row, user

NEAR = 1e-6

limits = st.none() | st.integers(1, 40).map(lambda tenths: tenths / 10)
weights = st.integers(1, 200)
demands = st.builds(Line, st.integers(0, 60).map(lambda t: t / 10), st.integers(0, 5).map(lambda t: t / 10))
leaves = st.builds(CpuGroup, weights, limits, demands)
groups = st.recursive(
    leaves, lambda sub: st.builds(CpuGroup, weights, limits, children=st.lists(sub, min_size=1, max_size=4))
)


def walk(group):
    yield group
    for child in group.children:
        yield from walk(child)


def could_use(group, time):
    wish = sum(could_use(child, time) for child in group.children) if group.children else group.demand.after(time)
    return wish if group.limit is None else min(wish, group.limit)


@settings(max_examples=100)
@given(st.lists(groups, min_size=1, max_size=4), st.integers(1, 8), st.floats(0, 1))
def test_shares_keep_to_capacity_limits_and_demand_and_leave_no_wanted_cpu_idle(children, cores, part):
    root, horizon = CpuGroup(1, cores, children=children), Horizon()
    root.divide(horizon)
    time = part * min(horizon.seconds, 100)  # the plan holds until its horizon
    assert root.granted.after(time) == pytest.approx(could_use(root, time), abs=1e-4)
    for group in walk(root):
        assert -NEAR <= group.granted.after(time) <= could_use(group, time) + 1e-4
        if group.children:
            assert sum(c.granted.after(time) for c in group.children) == pytest.approx(
                group.granted.after(time), abs=1e-4
            )
            most = max(child.granted.after(time) / child.weight for child in group.children)
            for child in group.children:  # no group gets more for its weight than a group that is left short
                if child.granted.after(time) < could_use(child, time) - 1e-3:
                    assert child.granted.after(time) / child.weight == pytest.approx(most, abs=1e-4)


def period_by_period(work, interval, threads, quota, cycles):
    """Return each burst's time, and for each 100 ms period whether work ran and how long it was throttled, in ms."""
    queue, times, periods, arrived = [], [], [], 0
    for start in range(0, cycles, 100):
        now, left, ran, throttled = Fraction(start), Fraction(quota), False, Fraction(0)
        while now < start + 100:
            if arrived * interval <= now:
                queue.append([arrived * interval, Fraction(work)])
                arrived += 1
            until = min(start + 100, arrived * interval)
            if queue and left:
                done = min(queue[0][1], left, (until - now) * threads)
                now, left, queue[0][1], ran = now + done / threads, left - done, queue[0][1] - done, True
                if not queue[0][1]:
                    times.append(now - queue.pop(0)[0])
            else:
                now, throttled = Fraction(until), throttled + (until - now if queue else 0)
        periods.append((ran, throttled))
    return times, periods


@settings(max_examples=80)
@given(
    st.sampled_from([20, 30, 50, 70, 100, 130, 250, 1000]), st.integers(1, 16), st.integers(5, 400), st.integers(1, 100)
)
def test_the_closed_form_agrees_with_a_loop_over_the_periods(interval, threads, quota, load_percent):
    work = max(1, int(interval * min(quota / 100, threads) * load_percent / 100))
    span = interval * 100  # a hundred bursts, and a whole number of periods
    times, periods = period_by_period(work, interval, threads, quota, 3 * span)
    times, periods = times[100:200], periods[interval : 2 * interval]
    found = bursts_under_quota(Burst(work / 1000, interval / 1000), threads, threads, quota / 100, 0.1)
    took = [line.value * 1000 for line in found.burst_times]
    assert sum(took) / len(took) == pytest.approx(float(sum(times) / 100))
    assert max(took) == pytest.approx(float(max(times)))
    assert found.periods * span / 1000 == pytest.approx(sum(ran for ran, _ in periods))
    assert found.throttled_periods * span / 1000 == pytest.approx(sum(wait > 0 for _, wait in periods))
    assert found.throttled * span == pytest.approx(float(sum(wait for _, wait in periods)), abs=NEAR)


@pytest.mark.parametrize(
    ("millicores", "weight"), [(0, 1), (100, 4), (500, 20), (1000, 39), (4000, 157), (10**6, 10000)]
)
def test_weights_follow_upstreams_formula(millicores, weight):
    assert cpu_weight(millicores) == weight


def test_work_takes_longer_under_a_limit_and_beside_neighbours(make_cluster):
    cluster = make_cluster(nodes=pool(cpu=2, count=3))
    job = {"work": "20s", "cpu": 2}
    cluster.add(user("free", {"cpu": 1}, does=job), user("limited", limits={"cpu": "500m"}, does=job, on="n-1"))
    cluster.add(user("crowded", {"cpu": 1}, does=job, on="n-2"), user("hog", {"cpu": 1}, does={"cpu": 9}, on="n-2"))
    cluster.advance("1m")
    assert finished_at(cluster) == {"free": 10, "limited": 40, "crowded": 20}
    limited = row(cluster, "limited")
    assert (limited["usage_usec"], limited["nr_periods"], limited["nr_throttled"]) == (20e6, 400, 400)
    assert limited["throttled_usec"] == 30e6  # two cores use up 50 ms of quota in 25 ms
    assert row(cluster, "crowded")["nr_throttled"] == 0


def test_work_follows_a_rising_demand_across_its_limit(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(user("a", limits={"cpu": 1}, does={"work": 15, "cpu": "0s=0,20s=2"}))
    cluster.advance("1m")
    assert finished_at(cluster) == {"a": 20}  # 5 s on the ramp to 1 core at 10 s, then 10 s at the limit
    assert row(cluster, "a")["nr_throttled"] == 100


def test_the_best_effort_tier_has_one_weight_for_all_its_pods(make_cluster):
    cluster = make_cluster(nodes=pool(cpu=4))
    cluster.add(*(user(f"be{index}", does={"cpu": 4}) for index in range(2)), user("b", {"cpu": 1}, does={"cpu": 4}))
    cluster.advance("100s")
    assert row(cluster, "b")["usage_usec"] == pytest.approx(400e6 * 39 / 40, rel=1e-3)
    assert row(cluster, "be0")["usage_usec"] == pytest.approx(400e6 / 40 / 2, rel=1e-3)
    assert cluster.result().usage["cpu"] == pytest.approx(1, abs=1e-3)


def test_a_pod_that_declares_nothing_is_counted_once_when_a_neighbour_squeezes_it(make_cluster):
    cluster = make_cluster(nodes=pool(cpu=1))
    cluster.add(user("plain", {"cpu": "950m"}, {"cpu": "950m"}))
    cluster.advance("50s")
    cluster.add(user("hog", {"cpu": "50m", "memory": "1Mi"}, {"cpu": "50m", "memory": "1Mi"}, does={"cpu": 1}))
    cluster.add(user("idler", does={"cpu": 1}))
    cluster.advance("50s")
    rows = [row(cluster, name)["usage_usec"] for name in ("plain", "hog", "idler")]
    assert sum(rows) == pytest.approx(50e6 * 0.95 + 50e6, rel=1e-3)
    assert rows[0] < 94.9e6
    assert cluster.result().usage["cpu"] == pytest.approx(0.975, abs=1e-3)


def test_bursts_that_outrun_their_limit_queue_up(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(user("a", limits={"cpu": "500m"}, does={"threads": 4, "burst": "1s/1s"}))
    cluster.advance("200s")
    found = row(cluster, "a")  # burst n arrives at n s and ends at 2(n + 1) s
    assert found["usage_usec"] == pytest.approx(100e6, rel=1e-3)
    assert found["burst_ms"] == pytest.approx(51_500, rel=0.02)
    assert found["burst_p99_ms"] == pytest.approx(100_000, rel=0.02)


def test_a_burst_on_a_busy_node_runs_at_its_share(make_cluster):
    cluster = make_cluster(nodes=pool(cpu=4))
    cluster.add(
        user("a", {"cpu": 1}, does={"threads": 8, "burst": "200ms/1s"}), user("hog", {"cpu": 1}, does={"cpu": 8})
    )
    cluster.advance("10s")
    assert row(cluster, "a")["burst_ms"] == 100


def test_without_cfs_quota_a_limit_throttles_nothing(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet={"cpuCFSQuota": False}))
    cluster.add(user("a", limits={"cpu": 1}, does={"work": 30, "cpu": 3}), user("plain", limits={"cpu": 1}))
    cluster.advance("1m")
    assert finished_at(cluster) == {"a": 10}
    assert row(cluster, "plain")["nr_periods"] == 0


def test_a_shorter_period_shortens_the_wait_of_a_burst(make_cluster):
    cluster = make_cluster(nodes=pool(cpu=8, kubelet={"cpuCFSQuotaPeriod": "10ms"}))
    cluster.add(user("a", limits={"cpu": 1}, does={"threads": 8, "burst": "20ms/1s"}))
    cluster.advance("10s")
    assert row(cluster, "a")["burst_ms"] == 11.25
    assert cgroup(cluster, "a")["cpu.max"] == "10000 10000"


def test_pressure_averages_close_in_on_the_stalled_share(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(user("a", limits={"cpu": 1}, does={"cpu": 4}))
    cluster.advance("60.006s")
    some = dict(word.split("=") for word in cgroup(cluster, "a")["cpu.pressure"].splitlines()[0].split()[1:])
    assert [float(some[key]) for key in ("avg10", "avg60", "avg300")] == pytest.approx([74.81, 47.41, 13.6], abs=0.02)
    assert int(some["total"]) == pytest.approx(45e6, rel=1e-3)


def test_each_container_has_its_own_demand(make_cluster):
    cluster = make_cluster(nodes=pool())
    both = [container("main", {"cpu": "100m"}), container("proxy", {"cpu": "250m"}), container("log", {"cpu": "50m"})]
    cluster.add(user("a", does={"cpu": 1, "cpu.proxy": 2}, containers=both))
    cluster.advance("100s")
    used = [row(cluster, "a", name)["usage_usec"] for name in ("main", "proxy", "log")]
    assert used == pytest.approx([100e6, 200e6, 5e6], rel=1e-3)


def test_a_shared_load_is_split_among_the_owners_ready_pods_on_all_nodes(make_cluster):
    cluster = make_cluster(nodes=pool(count=2))
    serve, slow = (
        {"shared-cpu": "0s=2,100s=2,100s=3", "job": "web"},
        {"initialDelaySeconds": 50, "tcpSocket": {"port": 80}},
    )
    cluster.add(user("a", does=serve), user("b", does=serve, on="n-1", containers=[container(readinessProbe=slow)]))
    cluster.advance("200s")
    assert row(cluster, "a")["usage_usec"] == pytest.approx((50 * 2 + 50 * 1 + 100 * 1.5) * 1e6, rel=1e-3)
    assert row(cluster, "b")["usage_usec"] == pytest.approx((50 * 1 + 100 * 1.5) * 1e6, rel=1e-3)


def test_a_suspended_pod_uses_no_cpu_and_ends_later_by_that_long(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(user("timed", {"cpu": 1}, does={"duration": 30}), user("worker", {"cpu": 1}, does={"work": 30}))
    for seconds, mark in ((10, "true"), (25, None)):
        cluster.advance(seconds)
        for name in ("timed", "worker"):
            patch(cluster, name, {"metadata": {"annotations": {"schedlab/suspended": mark}}})
    cluster.advance("1m")
    assert finished_at(cluster) == {"timed": 55, "worker": 55}
    assert row(cluster, "timed")["usage_usec"] == pytest.approx(30e6, rel=1e-3)


def test_usage_leaves_out_the_warm_up(make_cluster):
    cluster = make_cluster(nodes=pool(cpu=4), warmup="50s")
    cluster.add(user("a", does={"cpu": "0s=0,100s=4"}))
    cluster.advance("100s")
    assert cluster.result().usage["cpu"] == pytest.approx(0.75, abs=1e-3)
