"""A scheduler extender on loopback, whose answers a test chooses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.needs import ROOT

EXAMPLES = ROOT / "examples" / "kube"


def serve_extender(tls=None):
    """`answers` maps a verb to a function of the request, and `asked` keeps the requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            verb, body = self.path[1:], json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked[verb] = body
            self.send_response(200 if verb in server.answers else 500)
            self.end_headers()
            self.wfile.write(json.dumps(server.answers.get(verb, len)(body)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answers, server.asked = {}, {}
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
