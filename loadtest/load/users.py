"""The Locust users. Their weights are each kind's share of ten users."""

import random
import time
from secrets import token_hex
from typing import Any

from locust import FastHttpUser, task
from locust.env import Environment

from apiserver.model.objects import Obj
from loadtest.load import objects
from loadtest.load.cluster import RequestError, cluster

_WATCH_SECONDS = 10
_PAGE = 500  # as kubectl asks for


class ClusterUser(FastHttpUser):
    """A user who acts at a steady pace in the run's namespace."""

    abstract = True
    insecure = False

    def __init__(self, environment: Environment) -> None:
        # Never Locust's own host, which its web page can set: the token goes only where the kubeconfig says.
        self.host, self.default_headers = cluster().endpoint.url, cluster().endpoint.headers
        self.ssl_context_factory = (lambda **_: cluster().tls) if cluster().tls else None
        super().__init__(environment)
        self.options: Any = environment.parsed_options
        self._due = time.monotonic()

    def on_start(self) -> None:
        time.sleep(random.random() / self.options.pace)  # users that start together do not act together
        self._due = time.monotonic()

    def wait_time(self) -> float:
        """Keep the pace however long an action takes, without making up for missed turns."""
        now = time.monotonic()
        self._due = max(now, self._due + 1 / self.options.pace)
        return self._due - now

    def path(self, group: str, plural: str) -> str:
        return f"/{group}/namespaces/{self.options.run_namespace}/{plural}"

    def a_task(self) -> objects.Task:
        options = self.options
        scheduler = random.choice(options.run_schedulers)
        return objects.Task(scheduler, options.pod_cpu, options.pod_memory, options.pod_seconds)

    def create(self, path: str, obj: Obj, name: str) -> bool:
        return bool(self.client.post(path, json=obj, name=name).status_code == 201)


class BatchUser(ClusterUser):
    """Submits small Jobs."""

    weight = 5

    @task
    def submit_a_job(self) -> None:
        job = objects.batch_job(f"batch-{token_hex(6)}", random.randint(1, self.options.job_size), self.a_task())
        self.create(self.path("apis/batch/v1", "jobs"), job, "job")


class GangUser(ClusterUser):
    """Submits Jobs whose pods are one gang."""

    weight = 1

    @task
    def submit_a_gang(self) -> None:
        gang = objects.gang(f"gang-{token_hex(6)}", self.options.gang_size, self.a_task())
        self.create(self.path("apis/batch/v1", "jobs"), gang, "gang")


class ServiceUser(ClusterUser):
    """Has one Deployment, and rolls it out again whenever the last rollout is complete."""

    weight = 2
    _mine = ""  # its path
    _releases = 0

    @task
    def roll_out(self) -> None:
        if not self._mine:
            name, deployments = f"service-{token_hex(6)}", self.path("apis/apps/v1", "deployments")
            if self.create(deployments, objects.service(name, self.options.service_size, self.a_task()), "deployment"):
                self._mine = f"{deployments}/{name}"
            return
        found = self.client.get(self._mine, name="deployment")
        if found.status_code == 404:
            self._mine = ""
        elif found.status_code == 200 and objects.is_rolled_out(found.json()):
            self._releases += 1
            headers = {"Content-Type": "application/merge-patch+json"}
            self.client.patch(self._mine, json=objects.release(self._releases), headers=headers, name="deployment")

    def on_stop(self) -> None:
        if self._mine:
            self.client.delete(self._mine, name="deployment")


class ListUser(ClusterUser):
    """Lists pods and nodes, as kubectl does."""

    weight = 1

    @task(2)
    def list_pods(self) -> None:
        self.client.get(f"{self.path('api/v1', 'pods')}?limit={_PAGE}", name="pods")

    @task
    def list_pending_pods(self) -> None:
        self.client.get(f"/api/v1/pods?limit={_PAGE}&fieldSelector=status.phase%3DPending", name="pending pods")

    @task
    def list_nodes(self) -> None:
        self.client.get(f"/api/v1/nodes?limit={_PAGE}", name="nodes")


class WatchUser(ClusterUser):
    """Reads every pod event. Its latency is the time until the watch is open."""

    weight = 1

    @task
    def watch_pods(self) -> None:
        pods = self.path("api/v1", "pods")
        listed = self.client.get(f"{pods}?limit=1", name="pods, before a watch")
        if listed.status_code != 200:
            return
        query = (
            f"watch=true&timeoutSeconds={_WATCH_SECONDS}&resourceVersion={listed.json()['metadata']['resourceVersion']}"
        )
        began = time.perf_counter()
        try:
            with cluster().open("GET", f"{pods}?{query}") as events:
                self._report(began)
                while events.read1(2**16):
                    pass
        except RequestError as error:
            self._report(began, error)

    def _report(self, began: float, error: Exception | None = None) -> None:
        milliseconds = (time.perf_counter() - began) * 1000
        self.environment.events.request.fire(
            request_type="WATCH", name="pods", response_time=milliseconds, response_length=0, exception=error
        )
