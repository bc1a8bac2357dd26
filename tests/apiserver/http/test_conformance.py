"""Objects, patches and manifests, checked against their kinds' fields."""

from calendar import monthrange
from contextlib import nullcontext, suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from apiserver.model.input.fields import InputError
from apiserver.model.schema.conformance import WrongTypeError, conform, conform_operations, conform_patch
from emulator.runtime.loading import load_scenario
from tests.support.builders import pod

POD = "core/v1.Pod"
MANIFEST = """\
apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers:
    - name: main
      image: task
      %s
"""

keys = st.sampled_from(
    ["metadata", "labels", "spec", "containers", "name", "priority", "hostNetwork", "resources", "x"]
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2**32) | st.sampled_from(["", "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


def test_a_zero_stays_only_where_it_differs_from_no_value():
    sent = {
        "spec": {"priority": 0, "hostUsers": False, "hostNetwork": False, "nodeName": "", "volumes": [], "os": None}
    }
    kept = {"spec": {"priority": 0, "hostUsers": False}}
    assert conform(sent, POD) == (kept, [])


@given(st.dictionaries(keys, anything))
def test_whatever_passes_is_flawless_and_stays_as_it_is(obj):
    with suppress(WrongTypeError):
        once = conform(obj, POD).value
        assert conform(once, POD) == (once, [])
        assert conform(once | {"extra": 1}, POD) == (once, [("extra",)])


@given(st.sampled_from([0, 1, 1900, 2000, 2023, 2024]), st.integers(0, 13), st.sampled_from([0, 1, 28, 29, 30, 31, 32]))
@example(1900, 2, 29)
@example(2000, 2, 29)
def test_a_time_passes_only_if_the_calendar_has_its_day(year, month, day):
    obj = {"metadata": {"creationTimestamp": f"{year:04}-{month:02}-{day:02}T00:00:00Z"}}
    exists = year and 1 <= month <= 12 and 1 <= day <= monthrange(year, month)[1]
    with nullcontext() if exists else pytest.raises(WrongTypeError):
        assert conform(obj, POD).value == obj


def test_a_patch_keeps_its_nulls_and_directives():
    patch = {"spec": {"nodeName": None, "$setElementOrder/containers": [], "containers": [{"$patch": "delete"}]}}
    assert conform_patch(patch, POD) == (patch, [])


def test_a_json_patch_cannot_copy_a_value_into_a_field_of_another_type():
    with pytest.raises(WrongTypeError, match=r"spec\.containers: expected a field of the same type"):
        conform_operations([{"op": "copy", "from": "/metadata/name", "path": "/spec/containers"}], POD)


def test_only_the_metadata_of_a_custom_resource_is_looked_at():
    widget = {"metadata": {"name": "w", "lables": {}}, "spec": {"anything": None}}
    assert conform(widget, None) == ({**widget, "metadata": {"name": "w"}}, [("metadata", "lables")])


def load(tmp_path, line):
    (tmp_path / "pod.yaml").write_text(MANIFEST % line)
    return load_scenario({"manifests": [str(tmp_path / "pod.yaml"), pod("inline")]})


def test_an_unknown_field_in_a_manifest_gets_a_warning_with_its_line(tmp_path):
    (warning,) = load(tmp_path, "resource: {requests: {cpu: 1}}").warnings
    assert "pod.yaml:8: spec.containers.main.resource: unknown field" in warning
    assert warning.endswith("Did you mean resources?")


def test_a_wrong_type_in_a_manifest_is_an_error_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"pod\.yaml:8: spec\.containers\.main\.args: expected a list"):
        load(tmp_path, "args: --fast")
