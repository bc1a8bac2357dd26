"""An etcd at its quota, and values in it that cannot be read."""

import os
import re
import subprocess
from pathlib import Path

from msgspec import msgpack

from tests.support.apiserver.full_etcd import DEFAULT, MAPS, QUOTA, create, fill, names
from tests.support.builders import pod
from tests.support.commands import eventually, serving
from tests.support.etcd import etcdctl, users_etcd
from tests.support.needs import program


def version(served):
    return int(served.get(MAPS)["metadata"]["resourceVersion"])


def test_a_users_full_etcd_serves_reads_deletes_and_restarts_until_the_advice_is_followed(tmp_path):
    with users_etcd(tmp_path, QUOTA) as url:
        for value in "12":
            etcdctl(url, "put", "/other", value)
        with serving(tmp_path / "first", "apiserver", "--etcd", url) as first:
            quota = {"metadata": {"name": "q"}, "spec": {"hard": {"pods": "1"}}}
            first.request("POST", f"{DEFAULT}/resourcequotas", quota)
            first.request("POST", f"{DEFAULT}/pods", pod("bound", spec={"nodeName": "n"}))
            first.request("POST", MAPS, {"metadata": {"name": "held", "finalizers": ["example.com/hold"]}})
            first.request("POST", "/api/v1/namespaces", {"metadata": {"name": "n"}})
            first.request("POST", "/api/v1/namespaces/n/configmaps", {"metadata": {"name": "inside"}})
            advice = fill(first)
            assert "big-0" in names(first)
            for path in (f"{MAPS}/big-0", f"{DEFAULT}/pods/bound", "/api/v1/namespaces/n"):
                assert first.request("DELETE", path)[0] == 200
            left, last = names(first), version(first)
            first.process.kill()
            first.process.wait()
        with serving(tmp_path / "second", "apiserver", "--etcd", url) as second:
            assert advice in second.output()
            assert names(second, "/api/v1/configmaps") == left
            assert version(second) > last
            assert [create(second, "small")[1][key] for key in ("code", "message")] == [507, advice]
            for name in left[:-1]:
                assert second.request("DELETE", f"{MAPS}/{name}")[0] == 200
            assert etcdctl(url, "get", "/other", "--rev=2").stdout == b"/other\n1\n"
            assert b"NOSPACE" in etcdctl(url, "alarm", "list").stdout
            last, path = version(second), f"{Path(program('etcdctl')).parent}:{os.environ['PATH']}"
            subprocess.run(re.search("`(.*)`", advice)[1], shell=True, check=True, env={"PATH": path})
            eventually(lambda: create(second, "small")[0] == 201)
            assert (names(second), version(second) > last) == (["held", "small"], True)
            assert second.request("POST", f"{DEFAULT}/pods", pod("in-the-freed-quota"))[0] == 201


def test_its_own_full_etcd_restarts_and_takes_writes_again_after_deletes(tmp_path):
    (tmp_path / "etcd").write_text(f'#!/bin/sh\nexec {program("etcd")} "$@" {QUOTA}\n')
    (tmp_path / "etcd").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    with serving(tmp_path / "state", "apiserver", PATH=path) as first:
        assert "Delete objects that you no longer need. schedlab then compacts" in fill(first)
        stored = names(first)
    with serving(tmp_path / "state", "apiserver", PATH=path) as second:
        assert names(second) == stored
        assert second.request("DELETE", MAPS)[0] == 200
        eventually(lambda: create(second, "new", 500_000)[0] == 201)
        assert names(second) == ["new"]


def test_values_that_cannot_be_read_are_named_and_set_aside(tmp_path):
    def stored(name, kind, namespace="default", **fields):
        metadata = {"name": name, "namespace": namespace, "uid": name, "resourceVersion": "7"}
        return msgpack.encode({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})

    bad = {
        "pods/default/bytes": b"\xc1\xff",
        "pods/default/list": msgpack.encode([1]),
        "pods/default/bare": stored("bare", "Pod"),
        "pods/default/status": stored("status", "Pod", spec=pod("p")["spec"], status={"conditions": 3}),
        "leases.coordination.k8s.io/default/l": stored("l", "Lease", spec="x"),
        "configmaps/default/misplaced": stored("elsewhere", "ConfigMap"),
        "widgets.example.com/default/binary": stored("binary", "Widget", spec=b"\xff"),
        "workloads.kueue.x-k8s.io/default/w": stored("w", "Workload", spec={"podSets": 1}),
        "namespaces/default": b"x",
    }
    with users_etcd(tmp_path) as url:
        for key, value in (bad | {"configmaps/default/good": stored("good", "ConfigMap")}).items():
            etcdctl(url, "put", f"/schedlab/objects/{key}", given=value)
        etcdctl(url, "put", "/schedlab/version", "not a number")
        with serving(tmp_path / "state", "apiserver", "--etcd", url) as served:
            assert int(create(served, "new")[1]["metadata"]["resourceVersion"]) > 7
            assert (names(served), names(served, "/api/v1/pods")) == (["good", "new"], [])
            pattern = r"warning: /schedlab/objects/(\S+) in etcd cannot be read: .* set aside as (\S+)"
            aside = dict(re.findall(pattern, served.output()))
        assert {key: etcdctl(url, "get", to, "--print-value-only").stdout[:-1] for key, to in aside.items()} == bad
