"""The types in `figures` and `attributes` describe what a run really returns."""

from typing import get_type_hints, is_typeddict

from msgspec import convert

import emulator
from emulator.addons.built_in import BUILT_IN as ADD_ONS
from emulator.measure.built_in import BUILT_IN
from emulator.measure.declarations import fields_of
from emulator.spec import attributes, figures


def test_each_meter_returns_the_type_and_the_fields_that_it_declares():
    result = emulator.run("failover")
    absent = ("queues", "volcanoQueues", "dumpedPods", "traces", "gpus")
    assert list(result) == [field for field in fields_of(ADD_ONS.meters) if field not in absent]
    for meter in (each for each in (*BUILT_IN, *ADD_ONS.meters) if each.shows):
        returned = get_type_hints(meter.figures)["return"]
        assert set(get_type_hints(returned)) == {figure.steps[0] for figure in meter.shows}
        own = {field: result[field] for field in get_type_hints(returned) if field in result}
        assert convert(own, returned) == own  # `convert` drops undeclared keys, and refuses a wrong type


def test_the_attributes_of_a_group_are_its_keys():
    names = [name for name, each in vars(figures).items() if is_typeddict(each) and hasattr(attributes, name)]
    assert "PodCounts" in names
    for name in names:
        assert list(get_type_hints(getattr(attributes, name))) == list(get_type_hints(getattr(figures, name)))
