"""An extender that keeps pods off nodes whose name starts with `spot`. Run it as `python extender.py [PORT]`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Extender(BaseHTTPRequestHandler):
    def do_POST(self):
        names = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["NodeNames"]
        failed = {name: "node(s) may be taken away" for name in names if name.startswith("spot")}
        answer = json.dumps({"NodeNames": [name for name in names if name not in failed], "FailedNodes": failed})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer.encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8888), Extender)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
