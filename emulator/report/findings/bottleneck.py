"""The causes of waiting that held pods up in a run, and their remedies, in words."""

from emulator.measure.evidence import NOTICEABLE_SECONDS, Evidence
from emulator.measure.figure import Headline
from emulator.measure.headlines import CAUSE_NAMES
from emulator.measure.styles import percent
from emulator.spec.result import Result
from schedulers.concurrency import MODELS, model_class
from schedulers.settings import Traits

LEAST_HARM = 1.0  # pod-seconds; less counts as none

_OUT_OF_THE_ORDINARY = ("quota", "noRoom", "conflicts")  # every pod waits a little for the other causes
_REMEDIES = {
    "controller": "raise controlPlane.controllerManager.qps (kube-controller-manager's --kube-api-qps)",
    "quota": "raise the quota or the limit of the jobs' queue or namespace",
    "schedulerQueue": "add replicas, or cut the scheduler's think time or period",
    "noRoom": "add nodes that fit the pods, or request less",
    "bindLimit": "raise controlPlane.scheduler.qps (kube-scheduler's clientConnection.qps), or add replicas",
    "conflicts": "run fewer replicas, partition the nodes, or use a model that checks its commits",
    "kubelet": "cut image pulls, init containers or latency.start, or raise controlPlane.kubelet.qps",
}


def held_up_by(evidence: Evidence) -> list[str]:
    """Return the causes that held pods up, the largest first. A low mean may hide a few pods that are stuck."""
    result = evidence.result
    causes = sorted((cause for cause in CAUSE_NAMES if evidence.waited(cause)), key=evidence.waited, reverse=True)
    if (result.get("meanPodWaitSeconds") or 0.0) >= NOTICEABLE_SECONDS:
        return causes
    longest = max((workload["toStart"]["max"] or 0.0 for workload in result["workloads"].values()), default=0.0)
    noticed = [cause for cause in causes if evidence.waited(cause) >= LEAST_HARM]
    return noticed if longest >= LEAST_HARM else [cause for cause in noticed if cause in _OUT_OF_THE_ORDINARY]


def mean_wait(result: Result, cause: str) -> str:
    waited, share = Headline.of(result, "meanPodWaitSeconds"), percent(result["bottleneck"][cause])
    return f"Pods waited {waited} on average to start, {share} of it for {CAUSE_NAMES[cause]}."


def remedy_for(result: Result, cause: str) -> str:
    """A result has only its model's name, so a user's model gets the general advice, and its file is not imported."""
    advice = model_class(result["model"]).advice if result["model"] in MODELS else {}
    return advice.get(cause, _REMEDIES[cause])


def traits_of(result: Result) -> Traits:
    return model_class(result["model"]).traits if result["model"] in MODELS else Traits()
