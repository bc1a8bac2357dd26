"""Odd requests to a live server on etcd."""

import random
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection

from msgspec import msgpack

from apiserver.model.wire import framing
from tests.support.commands import serving
from tests.support.fuzz import Fuzzer
from tests.support.needs import program


def test_odd_requests_on_every_route_leave_a_server_that_serves_and_restarts(tmp_path):
    program("etcd")
    codes = Counter()
    with serving(tmp_path / "state", "apiserver") as first, closing(HTTPConnection(first.url[7:])) as connection:

        def send(method, path, body, content_type):
            connection.request(method, path, body, {"Content-Type": content_type})
            response = connection.getresponse()
            codes[response.status] += 1
            return response.status, response.read()

        fuzzer = Fuzzer(send, random.Random(1))
        lease = {"verb": "create", "resource": "leases.coordination.k8s.io", "namespace": "default"}
        lease |= {"well_formed": True, "body": {"metadata": {"name": "l", "namespace": "default"}, "spec": "x"}}
        assert msgpack.decode(fuzzer.post(framing.BATCH, [lease])[1])[0][0] == 400
        for _ in range(1000):
            fuzzer.step()
        assert min(codes[code] for code in (200, 201, 400, 422)) > 20
        assert "Traceback" not in first.output()
        assert first.request("GET", framing.FIGURES)[0] == 200
        before = [first.get(fuzzer.path(kind))["items"] for kind in fuzzer.kinds if kind.durable]
    with serving(tmp_path / "state", "apiserver") as second:
        assert [second.get(fuzzer.path(kind))["items"] for kind in fuzzer.kinds if kind.durable] == before
        assert second.request("GET", framing.FIGURES)[0] == 200
        assert "Traceback" not in second.output()
