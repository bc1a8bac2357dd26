"""`schedlab snapshot` and `schedlab record`, on schedlab's own API server."""

import gzip
import json

import yaml

from emulator.cli.commands.recording import record, snapshot
from emulator.runtime.upstream.api import reader
from tests.support.builders import node, pod
from tests.support.commands import serving


def test_schedlabs_own_server_can_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PAGE_SIZE", 2)
    with serving(tmp_path / "state", "apiserver", "--store", "memory", "--port", "0") as served:
        assert served.request("POST", "/api/v1/nodes", node("n1"))[0] == 201
        for name in "abcde":
            odd = pod(name)
            odd["spec"]["containers"][0]["workingDir"] = "/line\x85break\u2028\x7fé"
            assert served.request("POST", "/api/v1/namespaces/default/pods", odd)[0] == 201
        snapshot(dump := tmp_path / "dump.yaml.gz", served.kubeconfig)
        record(out := tmp_path / "recording.jsonl", served.kubeconfig, duration="0.2s")
    objects = list(yaml.safe_load_all(gzip.decompress(dump.read_bytes())))
    pods = [each for each in objects if each["kind"] == "Pod"]
    assert [each["metadata"]["name"] for each in pods] == list("abcde")
    assert pods[0]["spec"]["containers"][0]["workingDir"] == "/line\x85break\u2028\x7fé"
    header, *listed, synced, end = map(json.loads, out.read_bytes().splitlines())
    assert (header["unread"], synced["type"], end["type"]) == ({}, "SYNCED", "END") and end["t"] >= 0.19
    assert [each["object"] for each in listed] == objects
