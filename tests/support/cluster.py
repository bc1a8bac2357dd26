"""A whole cluster on the virtual clock, driven step by step."""

from apiserver.model import requests
from apiserver.model.kinds import EVENTS, PODS, kind_of
from apiserver.model.requests import Request
from apiserver.model.values.duration import parse_duration
from emulator.addons.built_in import BUILT_IN
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.retention import EVERYTHING
from emulator.runtime.virtual.run import VirtualCluster


class Cluster:
    """The other keywords are a scenario's. By default the cluster has no scheduler and no rate limit."""

    def __init__(self, retention=EVERYTHING, **scenario):
        loaded = load_scenario({"schedulers": [], "controlPlane": "unlimited", **scenario})
        self.virtual = VirtualCluster(loaded, retention)
        self.registry = self.virtual.registry

    @property
    def now(self):
        return self.virtual.loop.now

    def send(self, request):
        """The Reply, at once."""
        replies = []
        with self.virtual.loop.running():
            self.registry.serve([request], replies.extend)
        return replies[0]

    def call(self, *request, **options):
        return self.send(Request(*request, **options)).result()

    def add(self, *objects):
        for obj in objects:
            self.send(requests.create(kind_of(obj["apiVersion"], obj["kind"], BUILT_IN.kinds).resource, obj)).result()

    def bind(self, name, node, namespace="default"):
        return self.send(Request("create", PODS, namespace, name, {"target": {"name": node}}, "binding"))

    def advance(self, duration):
        self.virtual.loop.run(self.now + parse_duration(duration))

    def get(self, resource, name, namespace="default"):
        """None if there is no such object."""
        objects = self.registry.cache.objects(resource)
        return objects.get(f"{namespace}/{name}") or objects.get(name)

    def list(self, resource):
        return list(self.registry.cache.objects(resource).values())

    def pod(self, name, namespace="default"):
        return self.get(PODS, name, namespace)

    def status(self, name):
        return self.pod(name)["status"]

    def events(self, reason):
        return [event for event in self.list(EVENTS) if event.get("reason") == reason]

    def result(self):
        return self.virtual.recorder.result(self.now)

    def close(self):
        self.virtual.close()
