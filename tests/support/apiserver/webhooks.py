"""An admission webhook on loopback, whose answers a test chooses."""

import base64
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from apiserver.model import requests
from apiserver.model.kinds import PODS, VALIDATING_WEBHOOKS


@contextmanager
def listening(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Hook:
    """`decide` takes an AdmissionRequest and the handler. It returns the response, or None if it has answered."""

    def __init__(self):
        self.seen, self.decide, self.released = [], lambda *_: {"allowed": True}, threading.Event()

    def configuration(self, resource=VALIDATING_WEBHOOKS, name="test", operations=("CREATE",), on="pods", **more):
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": list(operations), "resources": [on]}
        hook = {"name": f"{name}.example.com", "clientConfig": {"url": f"http://{self.host}/{name}"}, "rules": [rule]}
        hook |= {"admissionReviewVersions": ["v1"], "sideEffects": "None", **more}
        return requests.create(resource, {"metadata": {"name": name}, "webhooks": [hook]})


@pytest.fixture
def hook():
    made = Hook()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            made.seen.append(request := review.pop("request"))
            with suppress(ConnectionError):
                if (response := made.decide(request, self)) is not None:
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(json.dumps(review | {"response": {"uid": request["uid"], **response}}).encode())

    made.handler = Handler
    with listening(Handler) as made.host:
        yield made
        made.released.set()


def send(cluster, request):
    replies = []
    with cluster.virtual.loop.running():
        cluster.registry.serve([request], replies.extend)
    cluster.advance("0s")
    return replies[0]


def create(cluster, obj, resource=PODS):
    return send(cluster, requests.create(resource, obj))


def patching(path, value):
    patch = json.dumps([{"op": "add", "path": path, "value": value}])
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
