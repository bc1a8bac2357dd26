"""The Omega paper's MapReduce scheduler: it sees the whole cell, and gives jobs more workers when room is idle."""

import math
from dataclasses import dataclass

from apiserver.client.informer import Informer, unparsed
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import JOBS
from apiserver.model.objects import Obj
from schedulers.engine import ConfigSource, Host
from schedulers.engines.omega import settings
from schedulers.engines.omega.engine import OmegaEngine
from schedulers.proposal import Proposal
from schedulers.view import View

POLICIES = ("max-parallelism", "global-cap", "relative-job-size", "none")


@dataclass(frozen=True)
class MapReduceSettings(settings.OmegaSettings):
    """The `config` of the `mapreduce` engine."""

    policy: str = "max-parallelism"
    cap: float = 0.6  # global-cap: the utilization up to which it adds workers
    factor: float = 4.0  # relative-job-size: the most workers, over those asked for


class MapReduceEngine(OmegaEngine):
    """Raises a Job's `parallelism` (its workers) towards its `completions` (its work), when it is first placed."""

    config: MapReduceSettings

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._growable: dict[str, Obj] = {}  # by UID: Jobs with more work than workers
        self._jobs = Informer(host.context, JOBS, unparsed, self._job_changed)

    @classmethod
    def configure(cls, source: ConfigSource) -> MapReduceSettings:
        config, default = source.config.only(*settings.KEYS, "policy", "cap", "factor"), MapReduceSettings()
        policy = config["policy"].choice(POLICIES, default.policy)
        cap, factor = config["cap"].number(default.cap), config["factor"].number(default.factor)
        if cap > 1:
            config["cap"].fail("is a share of the cluster, from 0 to 1")
        if factor < 1:
            config["factor"].fail("must be at least 1")
        for key, reader in (("cap", "global-cap"), ("factor", "relative-job-size")):
            if config[key].given and policy != reader:
                source.warn(config[key], f"has no effect but under the policy {reader}")
        return MapReduceSettings(**vars(settings.read_settings(config)), policy=policy, cap=cap, factor=factor)

    async def start(self) -> None:
        await self._jobs.start()

    async def decide(self, view: View) -> Proposal:
        proposal = await super().decide(view)
        pod = proposal.groups[0][0].pod if proposal.groups else None
        if pod and pod.owner and (job := self._growable.pop(pod.owner["uid"], None)):
            workers = job["spec"]["parallelism"]
            extra = min(
                job["spec"]["completions"] - workers, self._allowance(workers, pod, view), _idle_room(pod, view)
            )
            if extra > 0:
                proposal.writes.append(requests.patch(JOBS, job, {"spec": {"parallelism": workers + extra}}))
                self.host.context.log("adds %s workers to the job %s", extra, pod.job)
        return proposal

    def _job_changed(self, old: Obj | None, new: Obj | None) -> None:
        job = new or old
        assert job
        uid = job["metadata"]["uid"]
        if new is None:
            self._growable.pop(uid, None)
        elif old is None or uid in self._growable:
            spec = new["spec"]
            if (spec.get("completions") or 0) > spec["parallelism"]:
                self._growable[uid] = new

    def _allowance(self, workers: int, pod: Pod, view: View) -> float:
        """Return the most workers that the policy would add."""
        cell, config = view.cell, self.config
        match config.policy:
            case "max-parallelism":
                return math.inf
            case "relative-job-size":
                return int(workers * (config.factor - 1))
            case "global-cap":
                return min(
                    int((config.cap * cell.allocatable(name).sum() - cell.requested(name).sum()) // amount)
                    for name, amount in pod.shape.requests.items()
                )
        return 0


def _idle_room(pod: Pod, view: View) -> int:
    """Return how many more such pods would fit."""
    return int(view.slots(pod.shape)[view.candidates(pod.shape)].sum())
