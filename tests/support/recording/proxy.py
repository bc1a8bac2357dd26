"""A TLS proxy in front of a real API server, which makes chosen requests fail."""

import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from urllib.parse import parse_qsl, urlsplit


class Relay(BaseHTTPRequestHandler):
    """One request. A fault is a function that takes it, and returns True if it has answered."""

    disable_nagle_algorithm = True

    def do_GET(self):
        address = urlsplit(self.path)
        self.resource, self.query = address.path.rpartition("/")[2], dict(parse_qsl(address.query))
        self.time = monotonic()
        self.server.requests.append(self)
        with suppress(OSError, HTTPException):
            if not self.server.fault(self):
                self.relay()

    def relay(self, each_line=lambda line: line):
        """`each_line` returns what to send for a line of the answer, or None to drop the connection."""
        source = self.server.source
        connection = HTTPSConnection(urlsplit(source.url).netloc, context=source.control_plane.tls)
        connection.request("GET", self.path, headers={"Authorization": self.headers.get("Authorization", "")})
        with connection.getresponse() as response:
            self.begin(response.status, {"Transfer-Encoding": "chunked"})
            for line in response:
                if (data := each_line(line)) is None:
                    self.wfile.write(b"%x\r\n%b" % (len(line), line[: len(line) // 2]))
                    return True
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data) if data else b"")
            self.wfile.write(b"0\r\n\r\n")
        return True

    def refuse(self, code, headers=None, **status):
        self.begin(code, headers or {})
        self.wfile.write(json.dumps({"kind": "Status", "code": code, "message": "by the proxy", **status}).encode())
        return True

    def begin(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def proxy_for(source, fault):
    """Yield the proxy, which has a `url` and the list of its `requests`."""
    tls, private = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), source.kubeconfig.parent
    tls.load_cert_chain(private / "server.crt", private / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.socket.listen(128)
        server.source, server.fault, server.requests = source, fault, []
        server.url = f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
