"""The binding cycle, which takes an assumed pod through Reserve, Permit, PreBind and Bind."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Protocol

from apiserver.client.clocks.clock import Clock, Timer
from apiserver.model.core.pod import Pod
from apiserver.model.values.duration import format_duration
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.extender import Extender
from schedulers.engines.kube.framework.handle import WaitingPod
from schedulers.engines.kube.framework.plugin import Permit, Plugin
from schedulers.engines.kube.framework.runtime.calls import ask, call, call_async
from schedulers.engines.kube.framework.runtime.profile import Profile
from schedulers.engines.kube.framework.status import (
    MAX_PERMIT_WAIT_SECONDS,
    SKIP,
    AttemptError,
    Status,
    Wait,
    checked,
    unschedulable,
)
from schedulers.engines.kube.queue.queued_pod import QueuedPod
from schedulers.node_info import NodeInfo


class Rejection(NamedTuple):
    """A refusal at Reserve or Permit."""

    plugin: Plugin | None
    status: Status


Failure = Rejection | AttemptError


class Outcomes(Protocol):
    """Is told when a binding waits at Permit, succeeds or fails."""

    def waits(self, binding: "Binding") -> None: ...

    def bound(self, binding: "Binding", node: str) -> None: ...

    def failed(self, binding: "Binding", failure: Failure) -> None: ...


class Binding:
    """One assumed pod. While it waits at Permit, plugins see it in `handle.waiting`."""

    def __init__(self, binder: "Binder", queued: QueuedPod, cycle: Cycle, node: NodeInfo, profile: Profile) -> None:
        self._binder = binder
        self.queued, self.cycle, self.node, self.profile = queued, cycle, node, profile
        self.extender: Extender | None = None  # set if an extender binds the pod
        self.waits: dict[str, Timer] = {}  # the timeout of each Permit plugin that the pod waits for
        self.ended = False

    @property
    def pod(self) -> Pod:
        return self.cycle.pod

    @property
    def needs_preparing(self) -> bool:
        pre_binds = (call(each, "PreBind", each.needs_pre_bind, self.cycle) for each in self.profile.pre_binds)
        return bool(self.profile.binds or self.extender or any(pre_binds))

    def allow(self, plugin: str) -> None:
        if timer := self.waits.pop(plugin, None):
            timer.cancel()
            if not self.waits:
                self._binder.release(self)

    def reject(self, plugin: str, message: str) -> None:
        if self.waits:
            self._binder.fail(self, Rejection(self.profile.plugins.get(plugin), unschedulable(message)))


Group = list[Binding]  # pods that are bound together or not at all


class Binder:
    """Runs the binding cycles, and collects the groups of pods that are ready for the commit."""

    def __init__(self, clock: Clock, outcomes: Outcomes, waiting: dict[str, WaitingPod], wake: Callable[[], None]):
        self._clock, self._outcomes, self._waiting, self._wake = clock, outcomes, waiting, wake
        self.held: dict[str, Binding] = {}  # the bindings that have not ended, by the pod's UID
        self.ready: list[Group] = []  # the groups that the next turns will commit
        self.ready_since = 0.0
        self._released: Group = []

    def admit(self, binding: Binding) -> Group:
        """Run Reserve and Permit. Return the pods that Permit released, and this pod unless it waits or fails."""
        self.held[binding.pod.uid] = binding
        try:
            failure: Failure | None = self._reserve(binding) or self._permit(binding)
        except AttemptError as error:
            failure = error
        group, self._released = self._released, []
        if failure:
            self.fail(binding, failure)
        elif binding.waits:
            self._waiting[binding.pod.uid] = binding
            self._outcomes.waits(binding)
        else:
            group.append(binding)
        return [each for each in group if not each.ended]

    def release(self, binding: Binding) -> None:
        """End a pod's wait at Permit. All pods that are released at this instant form one group."""
        self._waiting.pop(binding.pod.uid, None)
        self._released.append(binding)
        if len(self._released) == 1:
            self._clock.call_later(0.0, self._prepare_released)

    def prepare(self, group: Group) -> None:
        """Run PreBind, and any Bind plugin or binding extender, while later scheduling cycles go on."""
        self._clock.spawn(self._prepare(group))

    def succeed(self, binding: Binding, node: str) -> None:
        if self._end(binding):
            self._outcomes.bound(binding, node)

    def fail(self, binding: Binding, failure: Failure) -> None:
        if self.give_up(binding):
            self._outcomes.failed(binding, failure)

    def give_up(self, binding: Binding) -> bool:
        """End the binding and run Unreserve. Return False if the binding had already ended."""
        if not self._end(binding):
            return False
        for plugin in reversed(binding.profile.reserves):
            with suppress(AttemptError):  # the attempt has already failed, and the remaining plugins must still run
                call(plugin, "Unreserve", plugin.unreserve, binding.cycle, binding.node)
        return True

    def _end(self, binding: Binding) -> bool:
        if binding.ended:
            return False
        binding.ended = True
        self.held.pop(binding.pod.uid, None)
        self._waiting.pop(binding.pod.uid, None)
        while binding.waits:
            binding.waits.popitem()[1].cancel()
        return True

    def _reserve(self, binding: Binding) -> Rejection | None:
        for plugin in binding.profile.reserves:
            if status := ask(plugin, "Reserve", plugin.reserve, binding.cycle, binding.node):
                return Rejection(plugin, status)
        return None

    def _permit(self, binding: Binding) -> Rejection | None:
        for plugin in binding.profile.permits:
            answer = call(plugin, "Permit", _permission, plugin, binding)
            if isinstance(answer, Status):
                return Rejection(plugin, answer)
            if answer is not None:
                seconds, background = answer
                message = f"rejected due to timeout after waiting {format_duration(seconds)} at plugin {plugin.name}"
                timeout = self._clock.call_later(seconds, binding.reject, plugin.name, message, background=background)
                binding.waits[plugin.name] = timeout
        return None

    def _prepare_released(self) -> None:
        group, self._released = self._released, []
        if group:
            self.prepare(group)

    async def _prepare(self, group: Group) -> None:
        left: Group = []
        try:
            for binding in group:
                await self._pre_bind(binding)
            left = [binding for binding in group if not binding.ended and not await self._bind_otherwise(binding)]
        except AttemptError as error:
            for binding in group:
                self.fail(binding, error)
        if left:
            self.ready_since = self.ready_since if self.ready else self._clock.now()
            self.ready.append(left)
            self._wake()

    async def _pre_bind(self, binding: Binding) -> None:
        for plugin in binding.profile.pre_binds:
            if not binding.ended:
                answer = await call_async(plugin, "PreBind", plugin.pre_bind, binding.cycle, binding.node)
                _raise_refusal(plugin, "PreBind", answer)

    async def _bind_otherwise(self, binding: Binding) -> bool:
        """Return whether an extender or a Bind plugin has bound the pod. If not, the commit binds it."""
        if binding.extender:
            await binding.extender.bind(binding.pod, binding.node.name)
            self.succeed(binding, binding.node.name)
            return True
        for plugin in binding.profile.binds:
            answer = await call_async(plugin, "Bind", plugin.bind, binding.cycle, binding.node)
            _raise_refusal(plugin, "Bind", answer)
            if answer is None:
                self.succeed(binding, binding.node.name)
                return True
        return False


def _permission(plugin: Permit, binding: Binding) -> Status | Wait | None:
    answer = plugin.permit(binding.cycle, binding.node)
    if isinstance(answer, Wait):
        return answer._replace(seconds=max(0.0, min(MAX_PERMIT_WAIT_SECONDS, answer.seconds)))
    return checked(answer)


def _raise_refusal(plugin: Plugin, point: str, answer: object) -> None:
    if (status := call(plugin, point, checked, answer)) and status != SKIP:
        raise AttemptError(f'running {point} plugin "{plugin.name}": {status.message}')
