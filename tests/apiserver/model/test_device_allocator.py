import re

import pytest

from apiserver.model.core.node import parse_node
from apiserver.model.devices.allocator import SearchTooLong, allocate
from apiserver.model.devices.cel.selectors import SelectorError, TooCostly, compile_selector, evaluate
from apiserver.model.devices.objects import AllocationError, parse_claim, parse_class, parse_slice
from apiserver.model.devices.pools import pools_of
from tests.support.builders import node
from tests.support.schedulers.device_selectors import ANSWERS, DEVICE, REFUSED
from tests.support.schedulers.devices import GPU, claim, device_class, exactly, resource_slice


@pytest.mark.parametrize(("expression", "answer"), ANSWERS.items(), ids=range(len(ANSWERS)))
def test_a_selector_answers_for_a_device(expression, answer):
    (device,) = parse_slice(resource_slice("n", [DEVICE])).devices
    expected = answer if isinstance(answer, bool) else f"CEL runtime error: {answer}"
    assert evaluate(expression, device.described) == expected


@pytest.mark.parametrize(("expression", "cause"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_selector_is_refused(expression, cause):
    with pytest.raises(SelectorError, match=re.escape(cause)):
        compile_selector(expression)


@pytest.mark.parametrize(("start", "growth"), [('"ab"', "a + a"), ('"aaa"', 'a.replace("a", a)'), ("[1]", "[a, a, a]")])
def test_a_selector_whose_value_grows_without_a_loop_is_refused(start, growth):
    with pytest.raises(TooCostly):
        compile_selector(f"cel.bind(a, {start}, " + f"cel.bind(a, {growth}, " * 25 + "a == a" + ")" * 26)


def allocated(devices, *requests, **more):
    pools = pools_of(parse_node(node("n")), [parse_slice(resource_slice("n", devices))])
    return allocate([parse_claim(claim("c", *requests, **more))], pools, {"gpu": parse_class(device_class())}, ())


def numbered(count):
    return [{"name": f"gpu-{n}", "attributes": {"n": {"int": n}, "numa": {"int": n % 2}}} for n in range(count)]


def test_equal_devices_are_not_tried_in_every_combination():
    assert allocated(31, exactly(16, name="a"), exactly(16, name="b")) is None
    same_numa = [{"matchAttribute": f"{GPU}/numa"}]
    assert allocated(numbered(32), exactly(9, name="a"), exactly(8, name="b"), constraints=same_numa) is None


def test_an_earlier_request_leaves_the_devices_that_a_later_one_needs():
    low = f'device.attributes["{GPU}"].n < 15'
    (allocation,) = allocated(numbered(30), exactly(15, name="any"), exactly(15, low, name="low"))
    chosen = [each["device"] for each in allocation["devices"]["results"]]
    assert chosen == [f"gpu-{n}" for n in (*range(15, 30), *range(15))]


def test_a_search_that_cannot_be_shortened_is_given_up():
    requests = [exactly(1, f'device.attributes["{GPU}"].n != {n}', name=f"r{n}") for n in range(13)]
    with pytest.raises(SearchTooLong):
        allocated(numbered(12), *requests)


def test_a_claim_may_have_at_most_32_devices():
    with pytest.raises(AllocationError, match="number of requested devices 33 exceeds the claim limit of 32"):
        allocated(40, exactly(33))
