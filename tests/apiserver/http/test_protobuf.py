"""The protobuf reader, against Google's encoder and the protobuf descriptors that are in kubectl."""

import re
import zlib
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, message_factory
from hypothesis import given
from hypothesis import strategies as st

from apiserver.http.kubernetes.protobuf import MAGIC, MAX_VALUES, ProtobufError, decode
from apiserver.model.schema.api_types import is_message, numbered
from tests.support.needs import program

CORE, UNKNOWN = "k8s.io.api.core.v1.", "k8s.io.apimachinery.pkg.runtime.Unknown"

texts = st.text(max_size=8)
int32s, int64s = st.integers(-(2**31), 2**31 - 1), st.integers(-(2**63), 2**63 - 1)
containers = st.fixed_dictionaries(
    {"name": texts},
    optional={
        "args": st.lists(texts, min_size=1, max_size=3),
        "tty": st.booleans(),
        "ports": st.lists(st.fixed_dictionaries({"containerPort": int32s}), min_size=1, max_size=2),
    },
)
pods = st.fixed_dictionaries(  # fields that protobuf and JSON give the same shape
    {
        "metadata": st.fixed_dictionaries({"name": texts, "labels": st.dictionaries(texts, texts, min_size=1)}),
        "spec": st.fixed_dictionaries(
            {"containers": st.lists(containers, min_size=1, max_size=3)},
            optional={
                "priority": int32s,
                "activeDeadlineSeconds": int64s,
                "securityContext": st.fixed_dictionaries({"supplementalGroups": st.lists(int64s, min_size=1)}),
            },
        ),
    }
)


@pytest.fixture(scope="module")
def files():
    binary, found = Path(program("kubectl")).read_bytes(), []
    for start in re.finditer(rb"\x1f\x8b\x08\x00\x00\x00\x00\x00", binary):
        with suppress(zlib.error):
            data = zlib.decompressobj(31).decompress(binary[start.start() : start.start() + 100_000])
            if b"/generated.proto" in data[:100]:
                found.append(descriptor_pb2.FileDescriptorProto.FromString(data))
    return found


@pytest.fixture(scope="module")
def encode(files):
    needed = [file for file in files if re.search("apimachinery|core/v1", file.name)]
    go_options = descriptor_pb2.FileDescriptorProto(name="github.com/gogo/protobuf/gogoproto/gogo.proto")
    classes = message_factory.GetMessages([*needed, go_options])

    def encode(kind, fields):
        raw = classes[CORE + kind](**fields).SerializeToString()
        return MAGIC + classes[UNKNOWN](typeMeta={"apiVersion": "v1", "kind": kind}, raw=raw).SerializeToString()

    return encode


def test_the_field_table_has_the_numbers_of_kubectls_protobuf_descriptors(files):
    messages = {
        f"{'/'.join(file.package.split('.')[-2:])}.{message.name}": {field.number for field in message.field}
        for file in files
        for message in file.message_type
    }
    known = {name: numbers for name, numbers in messages.items() if is_message(name)}
    assert len(known) > 450
    known["core/v1.PodSpec"].add(42)  # workloadRef, from 1.35
    assert {name: set(numbered(name)) for name in known} == known


@given(pods)
def test_a_pod_comes_back_as_it_was_encoded(encode, pod):
    assert decode(encode("Pod", pod)) == {"apiVersion": "v1", "kind": "Pod", **pod}


@given(st.integers(0, 2**33), int32s | texts, st.binary(max_size=20))
def test_times_ports_bytes_and_inlined_structs_take_their_json_shapes(encode, seconds, port, secret):
    either = {"type": 0, "intVal": port} if isinstance(port, int) else {"type": 1, "strVal": port}
    container = {
        "livenessProbe": {"handler": {"tcpSocket": {"port": either}}},
        "resources": {"limits": {"cpu": {"string": "500m"}}},
    }
    sent = {"metadata": {"creationTimestamp": {"seconds": seconds}, "deletionTimestamp": {}}}
    pod = decode(encode("Pod", sent | {"spec": {"containers": [container]}}))
    assert pod["metadata"] == {"creationTimestamp": f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"}
    assert pod["spec"]["containers"] == [
        {"livenessProbe": {"tcpSocket": {"port": port}}, "resources": {"limits": {"cpu": "500m"}}}
    ]
    assert decode(encode("Secret", {"data": {"key": secret}}))["data"] == {"key": b64encode(secret).decode()}


@given(pods, st.data())
def test_a_body_that_is_cut_anywhere_is_refused(encode, pod, data):
    whole = encode("Pod", pod)
    with pytest.raises(ProtobufError):
        decode(whole[: data.draw(st.integers(0, len(whole) - 1))])


@given(pods, st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_body_is_read_or_refused_and_nothing_else(encode, pod, damage):
    body = bytearray(encode("Pod", pod))
    for position, byte in damage:
        body[position % len(body)] = byte
    with suppress(ProtobufError):
        assert "kind" in decode(bytes(body))


def test_a_body_of_too_many_values_is_refused(encode):
    with pytest.raises(ProtobufError, match="more than the limit"):
        decode(encode("Pod", {"metadata": {"finalizers": [""] * (MAX_VALUES + 1)}}))
