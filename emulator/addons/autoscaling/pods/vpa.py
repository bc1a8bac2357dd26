"""The VerticalPodAutoscaler's recommender and updater. Its admission controller is in the API server."""

from collections import defaultdict
from dataclasses import dataclass, field

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod, container_statuses
from apiserver.model.core.resizing import RESIZE_IN_PROGRESS, RESIZE_PENDING
from apiserver.model.core.shape import container_resources
from apiserver.model.emulation.behaviour import Script, behaviour_of
from apiserver.model.kinds import LIMIT_RANGES, PODS
from apiserver.model.objects import EMPTY, Obj, condition_of, key_of, parse_timestamp
from apiserver.model.values.quantity import Resources, format_resources
from emulator.addons.autoscaling.api.kinds import VPAS, Vpa, parse_vpa
from emulator.addons.autoscaling.api.recommendations import recommended, resized, within_limit_ranges
from emulator.addons.autoscaling.pods.recommender import History
from emulator.addons.autoscaling.pods.workloads import NoTargetError, Scale, Workloads, set_status
from emulator.addons.autoscaling.ticker import Ticker
from emulator.controllers.base.caches import Caches

PERIOD_SECONDS = 60.0
_QUICK_OOM_SECONDS, _LONG_LIFE_SECONDS, _WORTHWHILE_CHANGE = 600, 12 * 3600, 0.1
_RESIZE_TIMEOUTS = {RESIZE_PENDING: 300, RESIZE_IN_PROGRESS: 3600}


@dataclass(eq=False)
class _Watched:
    spec: Vpa
    histories: dict[str, History] = field(default_factory=lambda: defaultdict(History))
    ooms: dict[tuple[str, str], str] = field(default_factory=dict)  # by pod and container: when the last one was


class VpaController:
    """Samples each VPA's pods once a minute, recommends requests, and applies them. It keeps no run going."""

    def __init__(self, context: Context, caches: Caches, workloads: Workloads) -> None:
        self._context, self._workloads, self._objects = context.named("vpa"), workloads, caches.watch(VPAS)
        self._limit_ranges = caches.watch(LIMIT_RANGES)
        self._watched: dict[str, _Watched] = {}
        self._ticker = Ticker(context.clock, caches, PERIOD_SECONDS, self._turn)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if new and not (old and old["spec"] == new["spec"]):
            spec = parse_vpa(new)
            self._watched.setdefault(key_of(new), _Watched(spec)).spec = spec
            self._ticker.wake()
        elif old and not new:
            self._workloads.forget(self._watched.pop(key_of(old), None))

    def _wake(self) -> None:
        self._ticker.wake(background=True)

    async def _turn(self, now: float) -> None:
        workloads, found = self._workloads, []
        for raw, watched in [(self._objects[key], watched) for key, watched in self._watched.items()]:
            namespace = raw["metadata"]["namespace"]
            try:
                scale = await workloads.scale(namespace, raw["spec"]["targetRef"], watched, self._wake, scalable=False)
                found.append((raw, watched, scale, workloads.select(namespace, scale.selector, watched, self._wake)))
            except NoTargetError as error:
                unsupported = True, "", f"Cannot read targetRef. Reason: {error}"
                conditions = {"ConfigUnsupported": unsupported, "RecommendationProvided": (False, "NoPodsMatched", "")}
                set_status(self._context, VPAS, raw, {}, conditions)
        await workloads.refresh()
        for raw, watched, scale, selection in found:
            if pods := [pod for pod in selection.pods.values() if not pod.finished and not pod.terminating]:
                self._wake()
            self._sample(watched, scale, pods, now)
            if watched.spec.has_default_recommender:
                self._recommend(raw, watched, bool(pods))
            if watched.spec.mode not in ("Off", "Initial"):  # uses the stored recommendation, as admission does
                await self._update(raw, watched.spec, scale, pods)

    def _sample(self, watched: _Watched, scale: Scale, pods: list[Pod], now: float) -> None:
        template = (scale.obj["spec"].get("template") or EMPTY).get("spec") or EMPTY
        written = {each.get("name"): each for each in template.get("containers") or ()}
        for pod in pods:
            statuses, use = container_statuses(pod), self._workloads.use.get(pod.uid, EMPTY)
            for container in pod.raw["spec"]["containers"]:
                if lines := use.get(name := container["name"]):
                    cores, memory = lines[0] + lines[1] * now, lines[2] + lines[3] * now
                    added = _added_by_vpa(behaviour_of(pod).scripts[name], container, written.get(name, container))
                    millicores, memory = max(0, cores * 1000 - added["cpu"]), max(0, memory - added["memory"])
                    watched.histories[name].sample(pod.uid, millicores, memory, now)
                if (oom := _last_oom(statuses.get(name, EMPTY))) and watched.ooms.get((pod.uid, name)) != oom.get(
                    "finishedAt"
                ):
                    watched.ooms[pod.uid, name] = oom["finishedAt"]
                    watched.histories[name].record_oom(pod.uid, container_resources(container).get("memory", 0), now)

    def _recommend(self, raw: Obj, watched: _Watched, has_pods: bool) -> None:
        listed = []
        for name, history in sorted(watched.histories.items()):
            policy, estimates = watched.spec.policy(name), history.estimates(len(watched.histories))
            told: Obj = {"containerName": name}
            for which, amounts in estimates.items():
                raised = {key: max(amounts[key], policy.least.get(key, 0)) for key in policy.resources}
                told[which] = format_resources({key: min(n, policy.most.get(key, n)) for key, n in raised.items()})
            told["uncappedTarget"] = format_resources({key: estimates["target"][key] for key in policy.resources})
            listed += [told] if policy.resources else []
        conditions = {"RecommendationProvided": (bool(listed), "" if listed or has_pods else "NoPodsMatched", "")}
        if not has_pods:
            conditions["NoPodsMatched"] = True, "NoPodsMatched", "No pods match this VPA object"
        if listed and not recommended(raw):
            self._ticker.wake()
        set_status(self._context, VPAS, raw, {"recommendation": {"containerRecommendations": listed}}, conditions)

    async def _update(self, raw: Obj, vpa: Vpa, scale: Scale, pods: list[Pod]) -> None:
        now, client, namespace = self._context.clock.unix_time(), self._context.client, raw["metadata"]["namespace"]
        bounds = {which: recommended(raw, which) for which in ("target", "lowerBound", "upperBound")}
        ranges = (each for each in self._limit_ranges.values() if each["metadata"]["namespace"] == namespace)
        items = [item for each in ranges for item in each["spec"].get("limits", ())]

        def bounds_of(pod: Pod) -> dict[str, dict[str, Resources]]:
            containers = pod.raw["spec"]["containers"]
            return {which: within_limit_ranges(amounts, containers, vpa, items) for which, amounts in bounds.items()}

        replicas = scale.obj["spec"].get("replicas", len(pods))
        running = sum(pod.phase != "Pending" for pod in pods)
        allowance = running - (replicas - replicas // 2) or int(replicas < 2 and running == replicas)
        urgent = [(rank, pod) for pod in pods if (rank := _urgency(pod, bounds_of(pod), now))]
        urgent = [(rank, pod) for rank, pod in urgent if _meets_requirements(pod, vpa, bounds_of(pod)["target"])]
        for _, pod in sorted(urgent, key=lambda pair: pair[0], reverse=True) if len(pods) >= vpa.min_replicas else ():
            if (pod.phase != "Pending" and allowance <= 0) or (pod.resizing and not _is_stuck(pod, now)):
                continue
            reason, done = "InPlaceResizedByVPA", False
            if vpa.mode == "InPlaceOrRecreate" and pod.phase == "Running" and not pod.resizing:
                containers = resized(pod.raw["spec"]["containers"], vpa, bounds_of(pod)["target"])
                done = (
                    await client.send(requests.patch(PODS, pod.raw, {"spec": {"containers": containers}}, "resize"))
                ).ok
            if not done:
                reason, done = "EvictedByVPA", (await client.send(requests.evict(pod.raw))).ok
            if done:
                allowance -= pod.phase != "Pending"
                what = (
                    "evicted by VPA Updater to apply resource recommendation"
                    if reason == "EvictedByVPA"
                    else "resized in place by VPA Updater"
                )
                self._context.log("%s was %s", pod.key, what)
                self._context.emit_event(pod.raw, "Normal", reason, f"Pod was {what}.", "vpa-updater")


def _added_by_vpa(script: Script, container: Obj, written: Obj) -> Resources:
    """A container that declares no use takes its request. What the VPA has added to that request is no new demand."""
    declared = {"cpu": script.cpu or script.burst or script.shared_cpu or script.work, "memory": script.memory}
    requests, before = (
        container_resources(container),
        container_resources(written, "limits") | container_resources(written),
    )
    return {name: 0 if use else requests.get(name, 0) - before.get(name, 0) for name, use in declared.items()}


def _meets_requirements(pod: Pod, vpa: Vpa, targets: dict[str, dict[str, int]]) -> bool:
    """One container must meet all `evictionRequirements`. One that lacks a CPU or a memory request always does."""

    def meets(requests: dict[str, int], target: dict[str, int]) -> bool:
        if not {"cpu", "memory"} <= requests.keys():
            return True
        changes = {name: target.get(name, 0) - requests[name] for name in ("cpu", "memory")}
        return all(
            any(changes[name] > 0 if grows else changes[name] < 0 for name in resources)
            for resources, grows in vpa.requirements
        )

    return not vpa.requirements or any(
        meets(container_resources(each), targets[each["name"]])
        for each in pod.raw["spec"]["containers"]
        if each["name"] in targets
    )


def _last_oom(status: Obj) -> Obj | None:
    ends = (status.get(key, EMPTY).get("terminated") or EMPTY for key in ("state", "lastState"))
    return next(
        (end for end in ends if end.get("reason") == "OOMKilled" and end.get("finishedAt") and end.get("startedAt")),
        None,
    )


def _is_stuck(pod: Pod, now: float) -> bool:
    for type_, patience in _RESIZE_TIMEOUTS.items():
        if condition := condition_of(pod.raw, type_):
            since = parse_timestamp(condition["lastTransitionTime"]) if condition.get("lastTransitionTime") else now
            if condition.get("reason") in ("Infeasible", "Error") or now - since > patience:
                return True
    return False


def _urgency(pod: Pod, bounds: dict[str, dict[str, dict[str, int]]], now: float) -> tuple[bool, float] | None:
    """Return whether the pod needs more, and how far off its requests are. Return None if it may stay as it is."""
    totals: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    outside = grows = False
    for container in pod.raw["spec"]["containers"]:
        name, requested = container["name"], container_resources(container)
        for resource, target in bounds["target"].get(name, EMPTY).items():
            request = requested.get(resource, 0)
            low, high = (bounds[which].get(name, EMPTY).get(resource, target) for which in ("lowerBound", "upperBound"))
            outside, grows = outside or not low <= request <= high or not request, grows or target > request
            totals[resource][0] += request
            totals[resource][1] += target
    diff = sum(abs(request - target) / max(1, request) for request, target in totals.values())
    ooms = filter(None, map(_last_oom, container_statuses(pod).values()))
    quick = any(
        parse_timestamp(oom["finishedAt"]) - parse_timestamp(oom["startedAt"]) < _QUICK_OOM_SECONDS for oom in ooms
    )
    start = pod.raw["status"].get("startTime")
    is_old = bool(start) and now - parse_timestamp(start) >= _LONG_LIFE_SECONDS
    wanted = outside or (quick and diff > 0) or (is_old and diff >= _WORTHWHILE_CHANGE)
    return (grows, diff) if wanted or (pod.resizing and _is_stuck(pod, now)) else None
