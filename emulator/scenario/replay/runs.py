"""Works out how long the replay's pods run, and how they end, from the recorded pods of the same owner."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from statistics import median_low

from emulator.scenario.replay.lineage import Lineage
from emulator.scenario.replay.pods import RecordedPod
from emulator.spec.replay import Run, Runs, RunsKey

_SLOW_SHUTDOWN = 2.0  # seconds; a shorter time from a pod's deletion until it is gone may be all latency


class RunTimes:
    """The run of each recorded pod, and the runs for the pods that controllers make."""

    def __init__(self, pods: Sequence[RecordedPod], lineage: Lineage, end: float) -> None:
        """`pods` are in the order of their creation, and `end` is the recording's."""
        self._pods, self._lineage, self._end = pods, lineage, end
        self._complete: dict[RunsKey, list[Run]] = defaultdict(list)
        shutdowns: dict[RunsKey, list[tuple[float, str]]] = defaultdict(list)
        for pod in pods:
            for key in self._keys(pod):
                if run := _complete_run(pod):
                    self._complete[key].append(run)
                elif (seconds := _shutdown_of(pod)) is not None:
                    shutdowns[key].append((seconds, pod.identity.name))
        self._lengths = {
            key: sorted(run.seconds or 0.0 for run in [run for run in runs if not run.exit_code] or runs)
            for key, runs in self._complete.items()
        }
        usual = {key: median_low(times) for key, times in shutdowns.items() if key not in self._complete}
        self._slow = {key: Run(name, shutdown=time) for key, (time, name) in usual.items() if time >= _SLOW_SHUTDOWN}

    def of(self, pod: RecordedPod) -> Run | None:
        """Return the pod's run, or None if the recording says nothing about pods like it."""
        if run := _complete_run(pod):
            return run
        for key in self._keys(pod):
            if lengths := self._lengths.get(key):
                return Run(pod.identity.name, _likely_length(self._lasted(pod), lengths))
        slow = next((self._slow[key] for key in self._keys(pod) if key in self._slow), None)
        return slow and slow._replace(pod=pod.identity.name)

    def by_owner(self) -> dict[RunsKey, Runs]:
        found: dict[RunsKey, Runs] = {}
        for pod in self._pods:
            if pod.is_made_anew and (run := self.of(pod)):
                keys = self._keys(pod)
                for index, key in enumerate(keys):
                    if key not in found:
                        found[key] = Runs([], next(filter(None, map(self._further, keys[index:])), []))
                if pod.created is not None:
                    found[keys[0]].in_order.append(run)
        return found

    def _further(self, key: RunsKey) -> list[Run]:
        return self._complete.get(key) or ([self._slow[key]] if key in self._slow else [])

    def _keys(self, pod: RecordedPod) -> list[RunsKey]:
        if pod.owner is None:
            return []
        workload = self._lineage.workload_of(pod.owner)
        return [(pod.owner, ""), *([(workload, pod.owner.kind)] if workload != pod.owner else [])]

    def _lasted(self, pod: RecordedPod) -> float:
        return 0.0 if pod.started is None else (self._end if pod.ended is None else pod.ended) - pod.started


def _complete_run(pod: RecordedPod) -> Run | None:
    if pod.ran is None:
        return None
    seconds, exit_code = pod.ran
    if pod.created is None and pod.started is not None and pod.started <= 0 and pod.finished is not None:
        seconds = pod.finished - pod.started  # the kubelet counts from the start in the listing, which is rounded
    return Run(pod.identity.name, seconds, exit_code % 256)


def _shutdown_of(pod: RecordedPod) -> float | None:
    """Return how long a deleted pod took to stop. A Job's pod is left out, as a clean exit would complete the Job."""
    if pod.started is None or pod.removed is None or pod.gone is None or not pod.was_interrupted:
        return None
    return None if pod.owner and pod.owner.kind == "Job" else (pod.finished or pod.gone) - pod.removed - pod.pre_stop


def _likely_length(lasted: float, lengths: list[float]) -> float:
    """Estimate the length of a run that was cut short after `lasted` seconds. `lengths` are sorted."""
    shorter = bisect_right(lengths, lasted)
    if shorter < len(lengths):
        return lengths[(shorter + len(lengths) - 1) // 2]
    return lasted + lengths[(len(lengths) - 1) // 2]
