"""JobSet as an add-on."""

from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.objects import Obj
from emulator.addons.base.fields import status_as
from emulator.addons.base.meter import JobKindMeter
from emulator.addons.jobset.api import (
    CONTROLLER,
    JOB_KIND,
    JOB_SETS,
    JobSetSpec,
    JobSetStatus,
    ReplicatedJobStatus,
    spec_of,
)
from emulator.addons.jobset.webhooks import POD_WEBHOOK, STRATEGY
from emulator.controllers.base.controller_context import ControllerContext
from emulator.scenario.add_on import AddOn
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules

_VOCABULARY = Vocabulary(
    values={("JobSet", "terminalState"): words("Completed Failed")},
    condition_types={
        "JobSet": words("Completed Failed Suspended RestartingJobSet StartupPolicyInProgress StartupPolicyCompleted")
    },
    reasons=words(
        """
        AllJobsCompleted FailedJobs ReachedMaxRestarts FailJobSetFailurePolicyAction SuspendedJobs ResumeJobs JobsReady
        DefaultFailurePolicy JobSetCompleted JobSetFailed JobSetSuspended InOrderStartupPolicyInProgress
        InOrderStartupPolicyCompleted ExclusivePlacementViolation
        """
    ),
    fields=words(
        """
        restarts restartsCountTowardsMax terminalState replicatedJobsStatus ready succeeded failed active suspended
        jobRestarts jobRestartsCountTowardsMax suspend replicatedJobs
        """
    ),
)


class JobSetMeter(JobKindMeter):
    """Counts each JobSet as one job."""

    job_kind, watches = JOB_KIND, (JOB_SETS,)

    def due(self, obj: Obj) -> int:
        from emulator.addons.jobset.policies import startable

        if (spec := spec_of(obj)).managed_by not in ("", CONTROLLER):
            return 0
        jobs = spec.replicated_jobs
        counts = {each.name: ReplicatedJobStatus(each.name) for each in jobs} | status_as(obj, JobSetStatus).by_name
        return sum(jobs[position].replicas * jobs[position].pods_per_job for position in startable(spec, counts))


def _start(shared: ControllerContext) -> None:
    def build() -> object:
        from emulator.addons.jobset.controller import JobSetController

        return JobSetController(shared.limited(), shared.caches)

    shared.on_first(JOB_SETS, build)


JOBSET = AddOn(
    "jobset",
    kinds=[STRATEGY],
    admission=[POD_WEBHOOK],
    job_kinds=[JOB_KIND],
    start=_start,
    rate_limit=RateLimit(500.0, 500),
    manifest_rules=ManifestRules({JOB_SETS: {"spec": JobSetSpec}}),
    vocabulary=_VOCABULARY,
    meters=[JobSetMeter],
)
