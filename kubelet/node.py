"""One node's kubelet, which admits the pods bound to the node and gives each a worker."""

from collections.abc import Callable
from functools import cached_property, partial

from msgspec.structs import replace

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.fit import REJECTED_PREFIX, NodeLoad, Rejection
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, as_allocated
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import EMPTY, Obj, condition_of, conditions_with
from apiserver.model.use import ContainerUse
from kubelet import edits
from kubelet.admission.handlers import check_admission
from kubelet.admission.host_features import needs_of
from kubelet.admission.preemption import preempt
from kubelet.config import CFS_PERIOD_SECONDS, DEFAULT_CONFIG, config_of
from kubelet.devices import gpus
from kubelet.devices.claims import ClaimChecks
from kubelet.eviction.conditions import as_posted, event_reason
from kubelet.eviction.loop import Evictor
from kubelet.kernel.cgroups import usual_use
from kubelet.kernel.machine import Machine
from kubelet.link import KubeletTimings, Link, Outage
from kubelet.pods import adoption, status
from kubelet.pods.container import RUNNING
from kubelet.pods.images import Images
from kubelet.pods.mirrors import restore_mirror
from kubelet.pods.rendezvous import Rendezvous
from kubelet.pods.shared_cpu import SharedCpu
from kubelet.pods.worker import PodWorker
from kubelet.resize import Resizer

REBOOT_EXIT_CODE = 255


class _Resources:
    """The parts that model actual resource use. They are built only once a pod or the node needs them."""

    def __init__(self, kubelet: "Kubelet", load: NodeLoad, shared: SharedCpu) -> None:
        self.machine = Machine(kubelet, shared)
        self.evictor = Evictor(kubelet, self.machine, kubelet.condition_changed)
        self.resizer = Resizer(kubelet, self.machine, load)
        self.machine.observers = [self.evictor.observe, self.resizer.observe]


class Kubelet:
    """Admits, runs and reports one node's pods, and acts out the node's outages."""

    def __init__(
        self,
        context: Context,
        node: Node,
        timings: KubeletTimings,
        draw_start_latency: Callable[[], float],
        shared: SharedCpu | None = None,
        rendezvous: Rendezvous | None = None,
        claims: ClaimChecks | None = None,
    ) -> None:
        self.link, self.node, self._shared = Link(context, timings), node, shared
        self._draw_start_latency = draw_start_latency
        self.workers: dict[str, PodWorker] = {}
        self._rendezvous, self._claims = rendezvous, claims
        self._load = NodeLoad()
        self._resources: _Resources | None = None
        self._evictor: Evictor | None = None  # built with `_resources`
        self._awaiting_room: dict[PodWorker, list[PodWorker]] = {}  # critical pods, and their victims
        self._unreported: dict[str, PodWorker] = {}  # ended during an outage, or while statuses waited for tokens
        self._sysctls_found: tuple[str, ...] = ()  # the sysctls of the pods that were running before this kubelet
        self._configure()

    @property
    def context(self) -> Context:
        return self.link.context

    @context.setter
    def context(self, context: Context) -> None:
        self.link.context = context

    def node_changed(self, node: Node) -> None:
        old, self.node = self.node, node
        if node.raw["metadata"].get("annotations") != old.raw["metadata"].get("annotations"):
            self._configure()
            if node.gpus and not self.link.stopped:
                gpus.end_pods_of_failed_devices(node, self.workers.values(), self.link)
        if self._resources or self._is_cpu_overcommitted():
            self._ensure_resources().machine.node_changed()
            self._ensure_resources().resizer.retry()

    @property
    def unsafe_sysctls(self) -> tuple[str, ...]:
        """The configured unsafe sysctls, or else those of running pods, because a dump has no kubelet settings."""
        return self._sysctls_found if self.config.unsafe_sysctls is None else self.config.unsafe_sysctls

    @cached_property
    def images(self) -> Images:
        return Images(self)

    def conditions(self) -> list[Obj]:
        """Return the node's current pressure conditions."""
        held = self._evictor.conditions if self._evictor else ()
        return as_posted(self.node.raw, held, self.context.clock.timestamp())

    def add(self, pod: Pod, after_restart: bool = False) -> None:
        """Adopt, admit or reject a pod that is new to this kubelet. A rejection is final.

        A pod that has begun to run, as in a dump, was admitted then. Only a kubelet that has restarted checks it again.
        """
        if adoption.has_history(pod):
            worker = PodWorker(self, as_allocated(pod))
            adoption.adopt(worker)
            self._sysctls_found = tuple(dict.fromkeys(self._sysctls_found + needs_of(pod.shape).sysctls))
            if not after_restart:
                self._add_worker(worker)
                worker.is_reported = adoption.is_steady(worker)
            elif not self._readmit(worker):
                return
            self._apply_update(worker, pod)
            if self._claims and "resourceClaims" in pod.shape.spec and not adoption.has_started(worker):
                self._claims.check(worker, self.link, worker.begin)
            else:
                worker.begin()
            worker.is_reported = False
        elif pod.terminating:
            self._confirm_deletion(pod)
        elif isinstance(verdict := check_admission(pod, self, self._load, self._evictor), Rejection):
            rejected = status.rejected(verdict, self.context.clock.timestamp())
            self.link.send_about(pod, requests.patch_status(PODS, pod.raw, rejected, "kubelet"))
            self._announce_rejection(pod, verdict)
        else:
            self._admit(PodWorker(self, pod), verdict)

    def update(self, pod: Pod) -> None:
        worker = self.workers.get(pod.uid)
        if worker and not pod.finished:
            self._apply_update(worker, pod, worker.pod)
            return
        if worker:
            self.remove(pod)
        elif pod.finished:
            self._unreported.pop(pod.uid, None)
        if pod.terminating:
            self._confirm_deletion(pod)

    def remove(self, pod: Pod) -> None:
        """Drop a pod whose object is gone, or that another component has marked as finished."""
        if worker := self.workers.get(pod.uid):
            worker.release()
            self._remove_worker(worker)
        else:
            self._unreported.pop(pod.uid, None)

    def shut_down(self) -> None:
        self.link.cut(Outage.POWERED_OFF)
        for worker in list(self.workers.values()):
            self.remove(worker.pod)

    def disconnect(self) -> None:
        """Keep working, but stop reaching the API server."""
        self.link.cut(Outage.SILENT)

    def stop(self) -> None:
        """Stop the kubelet. The containers keep running."""
        self.link.cut(Outage.STOPPED)

    def power_off(self) -> None:
        self.link.cut(Outage.POWERED_OFF)
        for worker in self.workers.values():
            worker.kill_all(REBOOT_EXIT_CODE, "Unknown")
            self.pod_changed(worker)

    def recover(self, pods: list[Pod]) -> None:
        """Recover from any outage. `pods` are all the pods that are now bound to the node."""
        current = {pod.uid: pod for pod in pods if not pod.finished}
        gone = [worker.pod for uid, worker in self.workers.items() if uid not in current]
        for pod in gone:
            self.remove(pod)
        outage, unreported, self._unreported = self.link.restore(), self._unreported, {}
        names = {pod.key for pod in pods}
        for pod in (each for each in gone if each.key not in names):
            restore_mirror(pod, self.link)
        for uid, worker in unreported.items():
            if uid in current:
                worker.pod = current.pop(uid)
                self._report_end(worker)
        known = [worker for worker in self.workers.values() if worker.pod.uid in current]
        arrivals = [pod for uid, pod in current.items() if uid not in self.workers]
        if outage >= Outage.STOPPED:
            self._readmit_all(known, rebooted=outage is Outage.POWERED_OFF)
        for worker in known:
            if not worker.ended:
                gpus.publish_devices(worker, current[worker.pod.uid], self.link)
                self._apply_update(worker, current[worker.pod.uid], worker.pod)
                worker.sync()
                if self._claims:
                    self._claims.resume(worker)
        for pod in sorted(arrivals, key=lambda pod: (pod.phase != "Running", _creation_time(pod))):
            self.add(pod, after_restart=outage >= Outage.STOPPED)
        for pod in pods:
            if pod.finished and pod.terminating:
                self._confirm_deletion(pod)
        if self.node.gpus:
            gpus.end_pods_of_failed_devices(self.node, self.workers.values(), self.link)
        if "images" in vars(self):
            self.images.post()
        if self._resources:
            self._resources.machine.replan_soon()
            self._resources.resizer.retry()

    def pod_changed(self, worker: PodWorker) -> None:
        if worker.timed_from and self._rendezvous:
            self._rendezvous.follow(worker)
        if worker.tracked or self._resources:
            resources = self._ensure_resources()
            resources.machine.pod_changed(worker)
            resources.resizer.pod_changed(worker)

    def catch_up(self) -> None:
        self._ensure_resources().machine.replan()

    def pod_ended(self, worker: PodWorker) -> None:
        self._report_end(worker)
        self._remove_worker(worker)

    def track(self, worker: PodWorker) -> None:
        if worker.tracked:
            return
        worker.tracked, (container,) = True, worker.containers
        if container.state is RUNNING:
            container.recorded_use = use = usual_use(container.spec, self.config)
            self.context.client.record(ContainerUse(worker.pod.uid, container.spec.name, container.started_at, use))

    def condition_changed(self, name: str, holds: bool) -> None:
        node, reason = self.node, event_reason(name, holds)
        conditions = conditions_with(node.raw, *self.conditions())
        self.link.send(requests.patch_status(NODES, node.raw, {"conditions": conditions}, "kubelet"))
        self.link.context.log("%s is now %s", node.name, reason)
        self.link.event(node.raw, "Normal", reason, f"Node {node.name} status is now: {reason}")

    def _configure(self) -> None:
        try:
            self.config = config_of(self.node)
        except InputError as error:
            self.config = DEFAULT_CONFIG
            self.link.event(self.node.raw, "Warning", "InvalidKubeletConfig", f"{error}; the defaults are used")
        self._usual_periods = self.config.cfs_quota and self.config.cfs_period == CFS_PERIOD_SECONDS

    def _ensure_resources(self) -> _Resources:
        if self._resources is None:
            self._resources = _Resources(self, self._load, self._shared or SharedCpu())
            self._evictor = self._resources.evictor
        return self._resources

    def _is_cpu_overcommitted(self) -> bool:
        return self._load.used.get("cpu", 0) > self.node.allocatable.get("cpu", 0)

    def _announce_rejection(self, pod: Pod, rejection: Rejection) -> None:
        self.link.context.log("%s rejected pod %s: %s: %s", pod.node, pod.key, rejection.reason, rejection.message)
        self.link.event(pod.raw, "Warning", rejection.reason, rejection.message)

    def _admit(self, worker: PodWorker, victims: list[PodWorker]) -> None:
        self.link.context.log("%s admitted pod %s", worker.pod.node, worker.pod.key)
        worker.tracked |= not self._usual_periods
        self._add_worker(worker)
        if victims:
            self._awaiting_room[worker] = victims
            preempt(victims, self.link)
        else:
            self._begin(worker)

    def _begin(self, worker: PodWorker) -> None:
        self.link.spend_on_first_status(worker.pod)
        if "resourceClaims" in worker.pod.shape.spec and self._claims:
            self._claims.check(worker, self.link, partial(self._start, worker))
        else:
            self._start(worker)

    def _start(self, worker: PodWorker) -> None:
        if latency := self._draw_start_latency():
            worker.clock.call_later(latency, worker.begin)
        else:
            worker.begin()

    def _readmit_all(self, workers: list[PodWorker], rebooted: bool) -> None:
        """Admit the pods again, oldest first, against the node's current state, as a restarted kubelet does."""
        if self._evictor:
            self._evictor.forget()
        for worker in workers:
            self._load.remove(self.workers.pop(worker.pod.uid).admitted)
        for worker in sorted(workers, key=lambda worker: (worker in self._awaiting_room, _creation_time(worker.pod))):
            if rebooted:
                edits.follow_reboot(worker)
            self._readmit(worker)

    def _readmit(self, worker: PodWorker) -> bool:
        exempt = worker.pod.terminating or worker.grace_ends is not None or worker in self._awaiting_room
        verdict = [] if exempt else check_admission(worker.admitted, self, self._load, self._evictor)
        self._add_worker(worker)
        if not isinstance(verdict, Rejection):
            preempt(verdict, self.link)
            return True
        self._announce_rejection(worker.pod, verdict)
        worker.kill_all()
        worker.stop(0.0, status.Ending(verdict.reason, REJECTED_PREFIX + verdict.message))
        return False

    def _apply_update(self, worker: PodWorker, pod: Pod, old: Pod | None = None) -> None:
        worker.pod, changed = pod, False
        if worker.admitted is old and old.shape is pod.shape and old.annotations == pod.annotations:
            worker.admitted = pod  # so that the pod's earlier version can be freed
        if old and pod.annotations != old.annotations and edits.behaves_differently(worker):
            self.track(worker)
            edits.follow_annotations(worker)
            self._load.remove(worker.admitted)
            worker.admitted, changed = replace(worker.admitted, annotations=pod.annotations), True
            self._load.add(worker.admitted)
            self._ensure_resources().machine.replan_soon()
        if old is None or (pod.raw["spec"] is not old.raw["spec"] and pod.raw["spec"] != old.raw["spec"]):
            self.track(worker)
            edits.follow_spec(worker)
            self._ensure_resources().resizer.consider(worker)
            changed = True
        if pod.terminating:
            worker.stop(pod.raw["metadata"].get("deletionGracePeriodSeconds") or 0)
        if old and (changed or (worker.spec.readiness_gates and worker.gates_changed())):
            worker.sync()
        elif old and worker.ready and (condition_of(pod.raw, "Ready") or EMPTY).get("status") == "False":
            worker.report()  # the node controller has marked the pod not ready

    def _add_worker(self, worker: PodWorker) -> None:
        self.workers[worker.pod.uid] = worker
        if worker.admitted.shape.gpu:
            gpus.settle_devices(worker, self.node, self._load, self.link)
        self._load.add(worker.admitted)

    def _remove_worker(self, worker: PodWorker) -> None:
        del self.workers[worker.pod.uid]
        if not worker.begun and self._claims:
            self._claims.forget(worker)
        if worker.timed_from and self._rendezvous:
            self._rendezvous.leave(worker)
        self._load.remove(worker.admitted)
        if self._awaiting_room:
            self._awaiting_room.pop(worker, None)
            for critical, victims in list(self._awaiting_room.items()):
                if critical in self._awaiting_room and all(victim.ended for victim in victims):
                    del self._awaiting_room[critical]
                    self._begin(critical)
        if self._resources:
            self._resources.machine.pod_changed(worker)
            self._resources.resizer.retry()

    def _report_end(self, worker: PodWorker) -> None:
        worker.report()
        if self.link.is_behind:
            self._unreported[worker.pod.uid] = worker
        if worker.pod.terminating:
            self._confirm_deletion(worker.pod)

    def _confirm_deletion(self, pod: Pod) -> None:
        if pod.raw["metadata"].get("deletionGracePeriodSeconds") != 0:  # at 0 the pod only waits for finalizers
            self.link.send_about(pod, requests.delete(PODS, pod.raw, grace=0))


def _creation_time(pod: Pod) -> str:
    return str(pod.raw["metadata"].get("creationTimestamp"))
