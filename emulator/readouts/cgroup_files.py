"""A pod's cgroup files, with the text that `cat` would print."""

from apiserver.model import errors
from apiserver.model.core.pod import Pod, as_allocated, container_statuses
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.use import ACTIVE_CACHE_SHARE
from apiserver.model.values.quantity import Resources
from emulator.measure.meters.resources.tracks import Stall, Track
from emulator.readouts.sources import Sources, config_and_hardware
from emulator.readouts.summary import stall_figures
from kubelet.config import Hardware, KubeletConfig
from kubelet.kernel.cgroups import cpu_limit, cpu_weight, memory_settings, oom_score_adj, pod_path
from kubelet.pods.spec import BURSTABLE, GUARANTEED, ContainerSpec, PodSpec, spec_of

Files = dict[str, str]


def cgroup_files(sources: Sources, request: Request) -> Obj:
    """Return the files of each container's latest run, and the files of the cgroups above the containers."""
    pod = as_allocated(sources.pod(request))
    node, spec, tracks = sources.node_of(pod), spec_of(pod.shape), sources.usage.tracks(pod.uid)
    if pod.finished or not tracks:
        raise errors.bad_request(f"pod {pod.name} has no cgroup: it is {pod.phase}, and none of its containers runs")
    (config, hardware), path, statuses = config_and_hardware(node), pod_path(pod.uid, spec.qos), container_statuses(pod)
    containers = [
        {
            "name": each.name,
            "path": f"{path}/{each.name}",
            "running": tracks[each.name].use is not None,
            "oomScoreAdj": oom_score_adj(each, spec, hardware),
            "files": _settings(each, spec, config, hardware)
            | _counters(tracks[each.name], sources.clock.now(), statuses.get(each.name, EMPTY)),
        }
        for each in spec.containers
        if each.name in tracks
    ]
    neighbours = sources.pods_by_node().get(pod.node, [])
    return {"containers": containers, "parents": _parents(path, spec, neighbours, config, hardware)}


def _parents(path: str, spec: PodSpec, neighbours: list[Pod], config: KubeletConfig, hardware: Hardware) -> list[Obj]:
    sizes = hardware.for_pods
    levels = {"/kubepods": (sizes.get("cpu", 0), {"memory": sizes["memory"]} if "memory" in sizes else {})}
    if spec.qos != GUARANTEED:
        specs = [spec_of(as_allocated(each).shape) for each in neighbours]
        burstable = sum(each.requests.get("cpu", 0) for each in specs if each.qos == BURSTABLE)
        levels[path.rpartition("/")[0]] = burstable if spec.qos == BURSTABLE else 0, {}
    levels[path] = spec.requests.get("cpu", 0), spec.limits
    return [{"path": at, "files": _bounds(millicores, limits, config)} for at, (millicores, limits) in levels.items()]


def _bounds(millicores: int, limits: Resources, config: KubeletConfig) -> Files:
    cores, period = cpu_limit(limits, config), round(config.cfs_period * 1e6)
    return {
        "cpu.weight": str(cpu_weight(millicores)),
        "cpu.max": f"{round(cores * period) if cores else 'max'} {period}",
        "memory.max": str(limits.get("memory", "max")),
    }


def _settings(container: ContainerSpec, pod: PodSpec, config: KubeletConfig, hardware: Hardware) -> Files:
    memory = memory_settings(container, pod, config, hardware)
    return _bounds(container.requests.get("cpu", 0), container.limits, config) | {
        "memory.high": str(memory.high or "max"),
        "memory.min": str(memory.min),
        "memory.swap.max": str(memory.swap_max),
        "memory.oom.group": "1",
    }


def _counters(track: Track, now: float, status: Obj) -> Files:
    use, counters = track.current(now), track.run(now)
    state = status.get("state") or EMPTY
    ended = state.get("terminated") or (status.get("lastState") or EMPTY).get("terminated") or EMPTY
    usage, active = round(counters.cpu * 1e6), round(use.cache.value * ACTIVE_CACHE_SHARE)
    return {
        "cpu.stat": _lines(
            usage_usec=usage,
            user_usec=usage,
            system_usec=0,
            nr_periods=round(counters.periods),
            nr_throttled=round(counters.throttled_periods),
            throttled_usec=round(counters.throttled * 1e6),
        ),
        "cpu.pressure": _pressure(counters.cpu_some, counters.cpu_full),
        "memory.current": str(round(use.memory.value)),
        "memory.peak": str(round(counters.memory_peak)),
        "memory.swap.current": str(round(use.swap.value)),
        "memory.stat": _lines(
            anon=round(use.heap.value),
            file=round(use.cache.value),
            inactive_file=round(use.cache.value) - active,
            active_file=active,
        ),
        "memory.events": _lines(oom_kill=int(track.use is None and ended.get("reason") == "OOMKilled")),
        "memory.pressure": _pressure(counters.memory, counters.memory),
    }


def _lines(**figures: int) -> str:
    return "\n".join(f"{name} {figure}" for name, figure in figures.items())


def _pressure(some: Stall, full: Stall) -> str:
    def line(stall: Stall) -> str:
        return " ".join(f"{k}={v}" if k == "total" else f"{k}={v:.2f}" for k, v in stall_figures(stall).items())

    return f"some {line(some)}\nfull {line(full)}"
