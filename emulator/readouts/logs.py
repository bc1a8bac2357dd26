"""A container's log: the history of one of its runs."""

from contextlib import suppress

from apiserver.model import errors
from apiserver.model.core.pod import Pod, container_statuses
from apiserver.model.emulation.behaviour import USE_ANNOTATIONS, behaviour_of
from apiserver.model.objects import EMPTY, Obj, format_timestamp, parse_timestamp
from apiserver.model.requests import Request
from emulator.measure.meters.resources.tracks import Track
from emulator.readouts.sources import Sources


def container_log(sources: Sources, request: Request) -> Obj:
    """Return the log's `lines`, each a timestamp and a text. `run` and `running` tell `logs -f` when to stop."""
    pod = sources.pod(request)
    name = _container_name(pod, request.options.get("container", ""))
    if not pod.node:
        return {"lines": [], "run": 0, "running": False}
    sources.node_of(pod)
    status, track = container_statuses(pod).get(name, EMPTY), sources.usage.tracks(pod.uid).get(name) or Track()
    state, last = status.get("state") or EMPTY, (status.get("lastState") or EMPTY).get("terminated")
    current, restarts = state.get("running") or state.get("terminated"), status.get("restartCount", 0)
    if request.options.get("previous", "").lower() in ("true", "1"):
        if not last:
            raise errors.bad_request(f'previous terminated container "{name}" in pod "{pod.name}" not found')
        run, notes = last, track.previous_notes if current else track.notes
    elif run := current or last:
        notes = track.notes
    else:
        why = (state.get("waiting") or EMPTY).get("reason", "ContainerCreating")
        problem = "is not available" if pod.finished else f"is waiting to start: {why}"
        raise errors.bad_request(f'container "{name}" in pod "{pod.name}" {problem}')
    opening = [f"container {name} started on node {pod.node}, from image {status.get('image')}", _declared(pod, name)]
    if run is current and last:
        opening.append(f"restart {restarts}; the previous run {_ending(last)}")
    epoch = sources.clock.unix_time() - sources.clock.now()
    lines = [(run["startedAt"], text) for text in opening] if run.get("startedAt") else []
    lines += [(format_timestamp(int(epoch + time)), text) for time, text in notes]
    if run.get("finishedAt"):
        failure = f"; pod {pod.reason}: {pod.raw['status'].get('message', '')}" if pod.reason and run is current else ""
        lines.append((run["finishedAt"], f"container {name} {_ending(run)}{failure.rstrip()}"))
    since = _since(sources, request.options)
    running = run is current and "running" in state
    return {"lines": [line for line in lines if line[0] >= since], "run": restarts, "running": running}


def _container_name(pod: Pod, asked: str) -> str:
    regular = [container["name"] for container in pod.shape.spec["containers"]]
    if not asked and len(regular) > 1:
        choices = " ".join(regular)
        raise errors.bad_request(f"a container name must be specified for pod {pod.name}, choose one of: [{choices}]")
    if asked and asked not in behaviour_of(pod).scripts:
        raise errors.bad_request(f"container {asked} is not valid for pod {pod.name}")
    return asked or str(regular[0])


def _declared(pod: Pod, name: str) -> str:
    behaviour = behaviour_of(pod)
    script, suffixes = behaviour.scripts[name], (name, "") if name == next(iter(behaviour.scripts)) else (name,)
    keys = [f"{key}.{suffix}" if suffix else key for key in USE_ANNOTATIONS for suffix in suffixes]
    demands = [f"{key}={pod.annotations[key][:200]}" for key in keys if key in pod.annotations]
    if script.duration is not None:
        length = f"for {script.duration:g}s"
    else:
        length = "until it is stopped" if script.work is None else "until its work is done"
    return f"runs {length}, using {', '.join(demands) or 'what it requests'}"


def _ending(run: Obj) -> str:
    return f"exited with code {run.get('exitCode')} ({run.get('reason')})"


def _since(sources: Sources, options: dict[str, str]) -> str:
    with suppress(ValueError, OverflowError, OSError):
        if "sinceSeconds" in options:
            return sources.clock.timestamp(-int(options["sinceSeconds"]))
        return format_timestamp(int(parse_timestamp(options["sinceTime"]))) if "sinceTime" in options else ""
    raise errors.bad_request("sinceSeconds must be a number of seconds, and sinceTime an RFC 3339 time")
