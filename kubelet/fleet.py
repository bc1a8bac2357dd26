"""A kubelet for every Node object, fed by one pair of watches."""

from apiserver.client.context import Context
from apiserver.client.informer import Informer, start_all
from apiserver.model import requests
from apiserver.model.kinds import NODES, PODS
from apiserver.model.node import DEFAULT_MAX_PODS, Node, parse_node, ready_condition
from apiserver.model.objects import Obj, condition_of, conditions_with
from apiserver.model.pod import Pod, parse_pod
from kubelet.node import Kubelet


class Fleet:
    def __init__(self, context: Context, start_latency: float = 0.0) -> None:
        self._context, self._start_latency = context, start_latency
        self._kubelets: dict[str, Kubelet] = {}
        self._arrived: dict[str, Pod] = {}  # bound in the batch that is being read
        self._homeless: dict[str, dict[str, Pod]] = {}  # by node: bound to one that is not there
        self._nodes = Informer(context, NODES, parse_node, self._on_node)
        self._pods = Informer(context, PODS, parse_pod, self._on_pod, after_batch=self._admit_arrived)

    async def start(self) -> None:
        await start_all(self._nodes, self._pods)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if new is None:
            assert old
            self._kubelets.pop(old.name).shut_down()
        elif new.name in self._kubelets:
            self._kubelets[new.name].node = new
        else:
            self._register(new)
            self._kubelets[new.name] = Kubelet(self._context, new, self._start_latency)
            self._arrived.update(self._homeless.pop(new.name, {}))
            self._admit_arrived()

    def _register(self, node: Node) -> None:
        """Fill in what a real kubelet reports, where the object came without it."""
        status: Obj = {}
        if not condition_of(node.raw, "Ready"):
            status["conditions"] = conditions_with(node.raw, ready_condition(self._context.clock.timestamp()))
        if "pods" not in node.allocatable:
            status["capacity"] = status["allocatable"] = {"pods": str(DEFAULT_MAX_PODS)}
        if status:
            self._context.client.submit(requests.patch_status(NODES, node.raw, status))

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if not pod.node:
            return
        waiting = self._homeless.get(pod.node, self._arrived)
        if new is None or new.finished:
            waiting.pop(pod.uid, None)
        elif old is None or not old.node or pod.uid in waiting:
            waiting[pod.uid] = pod
            return
        if kubelet := self._kubelets.get(pod.node):
            kubelet.update(new) if new else kubelet.remove(pod)

    def _admit_arrived(self) -> None:
        """A watch brings pods one by one, in binding order. After a restart, running pods go first."""
        if not self._arrived:
            return
        arrived, self._arrived = self._arrived, {}
        for pod in sorted(arrived.values(), key=lambda pod: pod.phase != "Running"):
            if kubelet := self._kubelets.get(pod.node):
                kubelet.add(pod)
            else:
                self._homeless.setdefault(pod.node, {})[pod.uid] = pod
