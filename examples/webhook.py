"""An admission webhook that sends GPU pods to their own scheduler, and refuses GPU Jobs that name no team.

python examples/webhook.py 8443
kubectl apply -f examples/webhook.yaml
"""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GPU, GPU_SCHEDULER, TEAM_LABEL = "nvidia.com/gpu", "gpu-scheduler", "team"


def wants_gpu(pod_spec):
    containers = pod_spec.get("initContainers", []) + pod_spec.get("containers", [])
    return any(GPU in container.get("resources", {}).get("limits", {}) for container in containers)


def mutate(pod):
    if not wants_gpu(pod["spec"]):
        return {"allowed": True}
    patch = [{"op": "add", "path": "/spec/schedulerName", "value": GPU_SCHEDULER}]
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}


def validate(job):
    if wants_gpu(job["spec"]["template"]["spec"]) and TEAM_LABEL not in job["metadata"].get("labels", {}):
        return {"allowed": False, "status": {"code": 403, "message": f"a GPU Job needs the label {TEAM_LABEL}"}}
    return {"allowed": True}


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        decide = mutate if self.path.startswith("/mutate") else validate
        body = json.dumps(review | {"response": {"uid": request["uid"], **decide(request["object"])}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8443), Webhook).serve_forever()
