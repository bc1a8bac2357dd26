"""The worker of one admitted pod: containers start in order, restart by policy, and stop within the grace period."""

from math import inf
from typing import Protocol

from apiserver.client.clocks.clock import Timer
from apiserver.model import requests
from apiserver.model.apis.gangs import RENDEZVOUS
from apiserver.model.core.pod import SUSPENDED, Pod
from apiserver.model.emulation.behaviour import TASK_IMAGE, behaviour_of
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj
from apiserver.model.use import ContainerExit, PodReleased
from kubelet.config import KubeletConfig
from kubelet.formats import go_duration
from kubelet.link import Link
from kubelet.pods.container import RUNNING, SIGKILL_EXIT_CODE, SIGTERM_EXIT_CODE, TERMINATED, WAITING, Container
from kubelet.pods.images import Images
from kubelet.pods.readiness_gates import closed_gates, status_patch
from kubelet.pods.spec import INIT, MAIN, SIDECAR, spec_of
from kubelet.pods.status import Ending, pod_status

MINIMUM_GRACE_SECONDS = 2.0

_STARTED = "%s started container %s of pod %s"
_PAST_DEADLINE = Ending("DeadlineExceeded", "Pod was active on the node longer than the specified deadline")


class WorkerHost(Protocol):
    """What a pod's worker needs of its kubelet."""

    link: Link
    config: KubeletConfig

    @property
    def images(self) -> Images: ...

    def pod_changed(self, worker: "PodWorker") -> None:
        """React to a container that has started or stopped, or whose demand or limits have changed."""

    def catch_up(self) -> None:
        """Bring every container's resource use up to date, which may kill some containers."""

    def pod_ended(self, worker: "PodWorker") -> None: ...

    def track(self, worker: "PodWorker") -> None:
        """Start sending the pod's use to the recorder. Call this before the pod does what its status cannot show."""


class PodWorker:
    """Runs one pod. Every event changes some of the worker's state and then calls `sync`."""

    __slots__ = (
        *("_deadline", "_host", "_link", "admitted", "admitted_at", "begun", "behaviour", "clock", "containers"),
        *("ended", "ending", "grace_ends", "initialized", "phase", "pod", "ready", "ready_since", "resize_conditions"),
        *("spec", "start_time", "suspended_at", "timed_from", "tracked", "_hook", "_hook_due", "_hook_ends"),
        *("closed_gates", "containers_since", "is_reported"),
    )

    def __init__(self, host: WorkerHost, pod: Pod) -> None:
        self._host, self._link, self.clock = host, host.link, host.link.context.clock
        self.pod = self.admitted = pod  # the pod as last seen, and as counted against the node
        self.spec, self.behaviour = spec_of(pod.shape), behaviour_of(pod)
        scripts = self.behaviour.scripts
        self.containers = [Container(each, each, scripts[each.name], each.image) for each in self.spec.containers]
        self.admitted_at = self.clock.now()
        self.start_time = self.ready_since = self.containers_since = self.clock.timestamp()
        self.closed_gates = ""  # why the pod is not ready although all its containers are
        self.phase, self.begun, self.ready, self.ended = "Pending", False, False, False
        self.is_reported = False  # set while a pod is adopted whose status is right as it is
        self.initialized = ""  # the timestamp at which the init containers were done
        self.ending: Ending | None = None
        self.grace_ends: float | None = None  # set once the pod is being stopped
        self.suspended_at = self.admitted_at if SUSPENDED in pod.annotations else None
        self.resize_conditions: tuple[Obj, ...] = ()
        # Whether the pod's use is sent to the recorder, which cannot infer that use from the pod's status.
        self.tracked = not self.behaviour.plain or self.suspended_at is not None or self.spec.has_post_start
        self._deadline: Timer | None = None
        # As upstream, nothing else is started, stopped or reported while a postStart hook runs.
        self._hook: Timer | None = None
        self._hook_due: Container | None = None  # a container with a hook, to start after this sync's report
        self._hook_ends = 0.0
        # When the main containers' durations begin to count: never, until all the pods of a rendezvous run.
        self.timed_from = inf if pod.annotations.get(RENDEZVOUS) == "true" else 0.0

    def begin(self) -> None:
        self.begun = True
        if self.spec.deadline and not (self._deadline or self.ended):
            self.set_deadline(self.spec.deadline)
        self.sync()

    def sync(self) -> None:
        if self.ended:
            return
        if not (self._link.stopped or self._hook):
            if self.grace_ends is None and self.begun and not self._start_due_containers():
                self.grace_ends = self.clock.now() + self.spec.grace
            if self.grace_ends is not None and self._stop_containers(self.grace_ends):
                self._finish()
                return
            self._update_readiness()
            self.report()
            if self._hook_due:
                self._start_with_hook(self._hook_due)
        self._host.pod_changed(self)

    def report(self) -> None:
        if self._hook or self.is_reported:
            return
        status = pod_status(self, self.clock.timestamp() if self.ending else "")
        if self.spec.readiness_gates:
            self._link.send_about(self.pod, status_patch(self.pod.raw, status, self.spec.readiness_gates))
        else:
            self._link.send_about(self.pod, requests.patch_status(PODS, self.pod.raw, status, "kubelet"))

    def gates_changed(self) -> bool:
        """Return whether a readiness gate's condition has changed in a way that the pod's status should show."""
        if not (self.ready or self.closed_gates):
            return False
        return closed_gates(self.spec.readiness_gates, self.pod.raw) != self.closed_gates

    def stop(self, grace: float, ending: Ending | None = None) -> None:
        """Stop the pod within `grace` seconds. A second call can only shorten the grace period."""
        begins = self._hook_ends if self._hook else self.clock.now()
        ends, self.ending = begins + grace, self.ending or ending
        if self.grace_ends is None or ends < self.grace_ends:
            self.grace_ends = ends
            self.sync()

    def exited(self, container: Container, code: int, reason: str = "") -> None:
        self._terminate(container, code, reason)
        self.sync()

    def kill_all(self, code: int = SIGKILL_EXIT_CODE, reason: str = "") -> None:
        if self._hook:
            self._hook.cancel()
            self._hook = None
        for container in self.containers:
            if container.state is RUNNING:
                self._log_kill(container, "no grace period")
                self._terminate(container, code, reason)

    def release(self) -> None:
        """Kill the containers and cancel the timers, because the pod no longer belongs to this kubelet."""
        self.kill_all()
        self.ended = True
        for container in self.containers:
            if container.state is WAITING:
                container.cancel_timers()
        if self._deadline:
            self._deadline.cancel()
        if self.tracked:
            self._link.context.client.record(PodReleased(self.pod.uid))

    def set_deadline(self, seconds: float | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.clock.call_at(self.admitted_at + seconds, self._deadline_exceeded) if seconds else None

    def restart(self, container: Container, why: str) -> None:
        """Stop a running container so that it restarts, or clear a waiting one's backoff. The caller syncs."""
        if container.state is RUNNING and self.grace_ends is None:
            self._link.event(self.pod.raw, "Normal", "Killing", f"Container {container.spec.name} {why}")
            self._log_kill(container, why)
            container.must_restart = True
            self._signal(container, self.clock.now() + self.spec.grace)
        elif container.state is WAITING:
            container.cancel_timers()
            container.backoff, container.stuck = 0.0, False

    def set_timers(self, container: Container) -> None:
        """Set a running container's exit and probe timers from its start. A suspended container does not exit."""
        if container.timer:
            container.timer.cancel()
        if container.ready_timer:
            container.ready_timer.cancel()
        script, started = container.script, container.started_at
        begins = max(started, self.timed_from) if self.timed_from and container.spec.role is MAIN else started
        if script.duration is not None and self.suspended_at is None and begins < inf:
            on_exit = (
                self._exit_after_last_writes
                if container.spec.empty_dir and self.behaviour.declares_use
                else self.exited
            )
            container.timer = self.clock.call_at(begins + script.duration, on_exit, container, script.exit_code)
        if not (container.ready or container.stuck):
            self._await_probe(container)

    def _start_due_containers(self) -> bool:
        """Start the containers that are due. Return False once the pod has nothing left to do."""
        if self._is_done():
            return False
        all_have_run = True
        for container in self.containers:
            role = container.spec.role
            if role is MAIN and not self.initialized:
                self.initialized = self.clock.timestamp() if self.spec.init_count else self.start_time
            if container.state is not RUNNING:
                self._start_if_due(container)
            if role is MAIN:
                all_have_run = all_have_run and (container.state is not WAITING or container.last is not None)
            elif not (container.state is TERMINATED if role is INIT else container.has_started):
                return True
        if all_have_run:
            self.phase = "Running"
        return True

    def _is_done(self) -> bool:
        for container in self.containers:
            over = container.state is TERMINATED and not self._restarts(container)
            if container.spec.role is MAIN and not over:
                return False
            if container.spec.role is INIT and over and container.exit_code:
                return True
        return True

    def _restarts(self, container: Container) -> bool:
        policy, role = self.spec.restart_policy, container.spec.role
        if container.must_restart or role is SIDECAR or (policy == "Always" and role is MAIN):
            return True
        return policy != "Never" and container.exit_code != 0

    def _start_if_due(self, container: Container) -> None:
        now = self.clock.now()
        if container.state is TERMINATED:
            if not self._restarts(container):
                return
            backoff = container.await_restart(self._host.config.max_backoff)
            if container.finished_at + backoff > now:
                self._back_off(container, backoff)
        if container.timer or container.stuck or self._hook_due or not self._has_image(container):
            return
        if container.spec.post_start:
            self._hook_due = container
        else:
            container.start(now, self.clock.timestamp())
            self.set_timers(container)
            self._link.context.log(_STARTED, self.pod.node, container.spec.name, self.pod.key)

    def _start_with_hook(self, container: Container) -> None:
        container.start(self.clock.now(), self.clock.timestamp())
        self.set_timers(container)
        self._link.context.log(_STARTED, self.pod.node, container.spec.name, self.pod.key)
        self._hook_due, self._hook_ends = None, container.started_at + container.spec.post_start
        self._hook = self.clock.call_at(self._hook_ends, self._hook_returned)

    def _hook_returned(self) -> None:
        self._hook = None
        main = [each for each in self.containers if each.spec.role is MAIN]
        if self.phase == "Pending" and all(each.state is TERMINATED for each in main) and not self._link.stopped:
            self.phase = "Running"  # the containers ended before the hook, so Running was never reported
            self.report()
        self.sync()

    def _has_image(self, container: Container) -> bool:
        image, size = container.image, container.script.image_size
        return (image == TASK_IMAGE and not size) or self._host.images.is_present(image, size, self.pod.raw, self.sync)

    def _back_off(self, container: Container, seconds: float) -> None:
        name, pod = container.spec.name, f"{self.pod.name}_{self.pod.namespace}({self.pod.uid})"
        message = f"back-off {go_duration(seconds)} restarting failed container={name} pod={pod}"
        container.detail = {"reason": "CrashLoopBackOff", "message": message}
        container.timer = self.clock.call_at(container.finished_at + seconds, self._backed_off, container)
        self._link.event(
            self.pod.raw, "Warning", "BackOff", f"Back-off restarting failed container {name} in pod {pod}"
        )

    def _exit_after_last_writes(self, container: Container, code: int) -> None:
        """Account for the container's last writes before it exits: the machine may not have seen a short run."""
        run = container.restarts
        self._host.catch_up()
        if container.state is RUNNING and container.restarts == run:
            self.exited(container, code)

    def _backed_off(self, container: Container) -> None:
        container.timer = None
        self.sync()

    def _await_probe(self, container: Container) -> None:
        delay = container.spec.ready_after if container.started else container.spec.started_after
        container.ready_timer = self.clock.call_at(container.started_at + delay, self._probed, container)

    def _probed(self, container: Container) -> None:
        container.pass_probe()
        if not container.ready:
            self._await_probe(container)
        self.sync()

    def _deadline_exceeded(self) -> None:
        if self.grace_ends is None:
            self._link.event(self.pod.raw, "Normal", _PAST_DEADLINE.reason, _PAST_DEADLINE.message)
            self.stop(self.spec.grace, _PAST_DEADLINE)

    def _stop_containers(self, grace_ends: float) -> bool:
        """Stop the containers, and then the sidecars in reverse order. Return True once nothing runs."""
        busy = False
        for container in reversed(self.containers):
            if container.state is RUNNING and not (busy and container.spec.role is SIDECAR):
                if container.signalled_at is None:
                    self._link.event(self.pod.raw, "Normal", "Killing", f"Stopping container {container.spec.name}")
                    self._log_kill(container, self.ending.reason if self.ending else "the pod is stopping")
                self._signal(container, grace_ends)
                busy = busy or container.state is RUNNING
        return not busy

    def _log_kill(self, container: Container, why: str) -> None:
        pod = self.pod
        self._link.context.log("%s is killing container %s of pod %s: %s", pod.node, container.spec.name, pod.key, why)

    def _signal(self, container: Container, grace_ends: float) -> None:
        """Schedule the container's exit after its preStop hook, SIGTERM and, at the end of the grace, SIGKILL."""
        now, shutdown = self.clock.now(), container.script.shutdown
        began = container.signalled_at = now if container.signalled_at is None else container.signalled_at
        sigterm = min(began + container.spec.pre_stop, max(began, grace_ends))
        exits = (sigterm, SIGTERM_EXIT_CODE) if shutdown is None else (sigterm + shutdown, 0)
        when, code = min(exits, (max(grace_ends, sigterm + MINIMUM_GRACE_SECONDS), SIGKILL_EXIT_CODE))
        if container.kill_timer:
            container.kill_timer.cancel()
        if when <= now:
            self._terminate(container, code)
        else:
            container.kill_timer = self.clock.call_at(when, self.exited, container, code)

    def _terminate(self, container: Container, code: int, reason: str = "") -> None:
        reason = reason or ("Error" if code else "Completed")
        if self._link.outage or reason == "OOMKilled":  # the status may show this exit late, or never
            self._host.track(self)
        container.terminate(code, reason, self.clock)
        if self.tracked:
            sample = ContainerExit(self.pod.uid, container.spec.name, container.finished_at, code, reason)
            self._link.context.client.record(sample)

    def _update_readiness(self) -> None:
        ready = True
        for container in self.containers:
            ready = ready and (container.ready or container.spec.role is INIT)
        if ready != (self.ready or bool(self.closed_gates)):
            self.containers_since = self.clock.timestamp()
        if self.spec.readiness_gates:
            self.closed_gates = closed_gates(self.spec.readiness_gates, self.pod.raw) if ready else ""
            ready = ready and not self.closed_gates
        if ready != self.ready:
            self.ready, self.ready_since = ready, self.clock.timestamp()

    def _finish(self) -> None:
        failed = self.ending is not None
        for container in self.containers:
            if container.state is WAITING and (self.initialized or container.last):
                container.abandon()
            if container.spec.role is MAIN:
                failed = failed or container.state is WAITING or container.exit_code != 0
        self.phase = "Failed" if failed else "Succeeded"
        self._update_readiness()
        self.release()
        self._host.pod_ended(self)
