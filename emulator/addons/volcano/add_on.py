"""Volcano's kinds and its Job controller as an add-on. Its scheduler is an engine."""

from apiserver.model.apis.gangs import PodGroupSpec
from apiserver.model.apis.volcano import QueueSpec
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS, VOLCANO_QUEUES
from apiserver.model.emulation.control_plane import RateLimit
from emulator.addons.volcano.job import VOLCANO_JOBS, JobSpec
from emulator.addons.volcano.meter import VolcanoJobMeter
from emulator.addons.volcano.queue_meter import QueueShareMeter
from emulator.addons.volcano.start import start_volcano
from emulator.addons.volcano.strategies import STRATEGIES
from emulator.scenario.add_on import AddOn
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules

_SPECS = {VOLCANO_GROUPS: PodGroupSpec, VOLCANO_QUEUES: QueueSpec, VOLCANO_JOBS: JobSpec}
_VOCABULARY = Vocabulary(
    values={
        ("PodGroup", "phase"): words("Pending Inqueue Running Unknown Completed"),
        ("Job", "phase"): words(
            "Pending Aborting Aborted Running Restarting Completing Completed Terminating Terminated Failed"
        ),
        ("Queue", "state"): words("Open Closed Closing Unknown"),
    },
    condition_types={"PodGroup": words("Scheduled Unschedulable")},
    reasons=words("NotEnoughResources NotEnoughTasks PodEvicted PodPending TaskCompleted TaskFailed"),
    fields=words(
        """
        state pending running succeeded failed terminating unknown inqueue completed allocated reservation minAvailable
        minMember minResources version retryCount taskStatusCount runningDuration controlledResources
        """
    ),
)

VOLCANO = AddOn(
    "volcano",
    kinds=STRATEGIES,
    start=start_volcano,
    rate_limit=RateLimit(50.0, 100),  # for each of the two clients of Volcano's controllers
    manifest_rules=ManifestRules({resource: {"spec": spec} for resource, spec in _SPECS.items()}),
    vocabulary=_VOCABULARY,
    meters=[VolcanoJobMeter, QueueShareMeter],
)
