"""The token bucket, and the scenario key that sets it."""

from contextlib import closing

import pytest

from apiserver.client.clocks.virtual import VirtualLoop
from apiserver.client.rate_limit import TokenBucket
from apiserver.model.emulation.control_plane import ControlPlane, RateLimit
from apiserver.model.input.fields import InputError
from emulator.addons.kueue.start import own_limit
from emulator.runtime.loading import load_scenario


@pytest.fixture
def loop():
    with closing(VirtualLoop()) as made:
        yield made


def test_a_burst_goes_at_once_and_the_rest_at_the_rate(loop):
    bucket = TokenBucket(loop.clock(), RateLimit(10, 3))
    assert [bucket.reserve() for _ in range(5)] == pytest.approx([0, 0, 0, 0.1, 0.2])
    assert bucket.reserve(3) == pytest.approx(0.5)


def test_an_idle_bucket_fills_up_to_its_burst_and_no_further(loop):
    bucket = TokenBucket(loop.clock(), RateLimit(10, 3))
    bucket.reserve(3)
    loop.run(0.2)
    assert [bucket.reserve() for _ in range(3)] == pytest.approx([0.2, 0.2, 0.3])
    loop.run(60)
    assert [bucket.reserve() for _ in range(4)] == pytest.approx([60, 60, 60, 60.1])


def test_calls_come_back_in_order_at_their_times(loop):
    bucket, calls = TokenBucket(loop.clock(), RateLimit(10, 2)), []
    at_once = [
        bucket.call(cost, lambda name: calls.append((name, loop.now)), name)
        for name, cost in zip("abc", (2, 2, 1), strict=True)
    ]
    loop.run()
    assert (at_once, calls) == ([True, False, False], [("a", 0), ("b", 0.2), ("c", 0.3)])


def test_a_backlog_takes_turns_with_a_worker(loop):
    clock, sent = loop.clock(), []
    bucket = TokenBucket(clock, RateLimit(10, 1))

    async def work():
        for _ in range(5):
            await bucket.wait()
            sent.append(loop.now)

    bucket.spend_in_background(3)
    with loop.running():
        clock.spawn(work())
    loop.run()
    assert sent == pytest.approx([0.2, 0.4, 0.5, 0.6, 0.7])


OF_ADD_ONS = {
    "kueue": (300, 500),
    "volcano": (50, 100),
    "jobset": (500, 500),
    "lws": (500, 500),
    "trainingOperator": (20, 30),
    "kuberay": (100, 200),
}


def limits(*overrides, **scenario):
    return load_scenario(scenario, overrides).control_plane


def test_the_default_is_upstream_and_is_saved_with_the_scenario():
    assert (
        limits() == limits(controlPlane="upstream") == ((20, 30), (50, 100), (50, 100), (2000, 2000), None, OF_ADD_ONS)
    )
    assert load_scenario({}).document["controlPlane"] == "upstream"
    assert limits(controlPlane="unlimited") == (None, None, None, None, None, dict.fromkeys(OF_ADD_ONS))


def test_a_mapping_overrides_single_values():
    given = {"controllerManager": {"qps": 100}, "kubelet": "unlimited"}
    expected = ControlPlane(controller_manager=(100, 30), scheduler=(50, 7), kubelet=None, add_ons=OF_ADD_ONS)
    assert limits("controlPlane.scheduler.burst=7", controlPlane=given) == expected


@pytest.mark.parametrize(
    ("plane", "connection", "expected"),
    [("upstream", {"qps": 50}, (50, 500)), ("upstream", {"qps": -1}, None), ("unlimited", {"qps": 50}, None)],
)
def test_kueues_own_configuration_sets_its_limit(plane, connection, expected):
    scenario = load_scenario({"controlPlane": plane, "kueue": {"clientConnection": connection}})
    assert own_limit(scenario.control_plane.add_ons["kueue"], scenario.settings["kueue"]) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("unlimted", "controlPlane: 'unlimted' is unknown. Did you mean unlimited?"),
        ({"controllermanager": {}}, "Did you mean controllerManager?"),
        ({"scheduler": {"qps": 0}}, "controlPlane.scheduler.qps: must be at least 0.001"),
        ({"scheduler": {"burst": 0}}, "controlPlane.scheduler.burst: must be at least 1"),
        ({"kueue": {"qps": "fast"}}, "controlPlane.kueue.qps: 'fast' is not a number"),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(InputError) as raised:
        limits(controlPlane=given)
    assert message in str(raised.value)
