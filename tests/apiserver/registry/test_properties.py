"""Quantities, selectors and patches, on generated input."""

from contextlib import suppress
from copy import deepcopy
from fractions import Fraction

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apiserver.model.errors import ApiError
from apiserver.model.kinds import KINDS, PODS
from apiserver.model.objects import merge_patch
from apiserver.model.values.quantity import canonical_quantity, format_amount, parse_amount, parse_quantity
from apiserver.model.values.selectors import Requirement, format_selector, matches, parse_selector
from apiserver.registry.read.filters import Filter
from apiserver.registry.write.patches import json_patch, strategic_patch

UNITS = {
    "": 1,
    "m": Fraction(1, 1000),
    "k": 1000,
    "G": 10**9,
    "Ki": 1024,
    "Gi": 2**30,
    "e3": 1000,
    "E-2": Fraction(1, 100),
}

words = st.sampled_from(["a", "b", "in", "x.y/z", "7"])
values = st.sampled_from(["", "a", "notin", "1", "12"])
requirements = st.one_of(
    st.builds(Requirement, words, st.sampled_from(["In", "NotIn"]), st.lists(values, min_size=1).map(tuple)),
    st.builds(Requirement, words, st.sampled_from(["Exists", "DoesNotExist"]), st.just(())),
    st.builds(Requirement, words, st.sampled_from(["Gt", "Lt"]), st.tuples(st.sampled_from(["0", "5"]))),
)
trees = st.recursive(
    st.integers(0, 3) | words, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=8
)
documents = st.dictionaries(words, trees)
images = st.dictionaries(st.sampled_from("abcde"), words)


@given(st.integers(0, 10**9), st.integers(0, 999), st.sampled_from(list(UNITS)))
def test_the_canonical_form_keeps_the_value_and_is_final(whole, thousandths, unit):
    canonical = canonical_quantity(f"{whole}.{thousandths:03}{unit}")
    assert parse_quantity(canonical) == (whole + Fraction(thousandths, 1000)) * UNITS[unit]
    assert "." not in canonical
    assert parse_quantity(canonical_quantity(canonical)) == parse_quantity(canonical)


@given(st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]), st.integers(0, 2**62))
def test_an_amount_survives_being_written_and_read(resource, amount):
    assert parse_amount(resource, canonical_quantity(format_amount(resource, amount))) == amount


@given(st.text("0123456789.+-eEKMGimk ", max_size=12))
def test_any_text_is_a_quantity_or_a_value_error(text):
    with suppress(ValueError):
        exact = parse_quantity(text)
        assert 0 <= abs(parse_quantity(canonical_quantity(text))) - abs(exact) < Fraction(1, 10**9)


@given(st.lists(requirements, max_size=3).map(tuple), st.dictionaries(words, values))
def test_a_selector_means_the_same_as_text(selector, labels):
    assert matches(parse_selector(format_selector(selector)), labels) == matches(selector, labels)


@given(st.text("ab1 ,=!<>()in\\/", max_size=14), st.sampled_from(["labelSelector", "fieldSelector"]))
def test_any_text_is_a_selector_or_a_400(text, option):
    try:
        wanted = Filter.parse(KINDS[PODS], {option: text})
    except ApiError as error:
        assert error.code == 400
    else:
        assert wanted is None or wanted.matches({"metadata": {"labels": {"a": "b"}}}) in (True, False)


@given(st.text("a,=\\!", max_size=6))
def test_an_escaped_field_value_matches_itself(name):
    escaped = "".join(f"\\{each}" if each in ",=\\" else each for each in name)
    wanted = Filter.parse(KINDS[PODS], {"fieldSelector": f"metadata.name=={escaped}"})
    assert wanted.matches({"metadata": {"name": name}}) and not wanted.matches({"metadata": {"name": "z"}})


@given(documents, documents)
def test_a_merge_patch_is_idempotent_and_leaves_its_target_alone(target, patch):
    before = deepcopy(target)
    once = merge_patch(target, patch)
    assert (merge_patch(once, patch), target) == (once, before)
    assert strategic_patch(target, patch, "") == once


@given(documents, documents)
def test_the_difference_of_two_documents_patches_one_into_the_other(first, second):
    before = deepcopy(first)
    assert json_patch(first, jsonpatch.make_patch(deepcopy(first), second).patch) == second
    assert first == before


@given(images, images, st.sets(st.sampled_from("abcde")))
def test_containers_merge_by_name_and_the_untouched_keep_their_order(present, changed, deleted):
    target = {"containers": [{"name": name, "image": image, "tty": True} for name, image in present.items()]}
    changes = [{"name": name, "image": image} for name, image in changed.items()]
    changes += [{"name": name, "$patch": "delete"} for name in sorted(deleted)]
    merged = strategic_patch(target, {"containers": changes}, "core/v1.PodSpec")["containers"]
    assert {c["name"]: c["image"] for c in merged} == {k: v for k, v in (present | changed).items() if k not in deleted}
    assert all(each.get("tty", False) == (each["name"] in present) for each in merged)
    touched = {*changed, *deleted}
    assert [c["name"] for c in merged if c["name"] not in touched] == [name for name in present if name not in touched]


@pytest.mark.parametrize(
    "operations",
    [
        [{"op": "add", "path": "/a/text", "value": "x" * 1000}]
        + [{"op": "copy", "from": "/a", "path": f"/a/{index}"} for index in range(60)],
        [{"op": "add", "path": "/a" * depth, "value": {}} for depth in range(2, 150)],
    ],
)
def test_a_patch_that_would_blow_up_or_nest_without_end_is_refused(operations):
    with pytest.raises(ApiError, match="limit"):
        json_patch({"a": {}}, operations)
