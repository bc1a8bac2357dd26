"""The PyTorchJob of Kubeflow's Training Operator as an add-on."""

from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from emulator.addons.base.meter import JobKindMeter
from emulator.addons.pytorch.api import CONTROLLER, JOB_KIND, PYTORCH_JOBS, PyTorchSpec, spec_of
from emulator.addons.pytorch.webhooks import STRATEGY
from emulator.controllers.base.controller_context import ControllerContext
from emulator.scenario.add_on import AddOn, ScenarioKey
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules, Source

_NAME = "trainingOperator"
_STATES = words("Created Running Restarting Succeeded Failed Suspended")
_VOCABULARY = Vocabulary(
    condition_types={"PyTorchJob": _STATES},
    reasons=tuple(f"PyTorchJob{state}" for state in (*_STATES, "Resumed")),
    fields=words(
        """
        replicaStatuses Master Worker active succeeded failed selector startTime completionTime pytorchReplicaSpecs
        runPolicy suspend
        """
    ),
)


class PyTorchJobMeter(JobKindMeter):
    """Counts each PyTorchJob as one job."""

    job_kind, watches, awaits_group = JOB_KIND, (PYTORCH_JOBS,), True

    def due(self, obj: Obj) -> int:
        spec = spec_of(obj)
        return spec.pods if spec.run_policy.managed_by in ("", CONTROLLER) else 0


def _read_gang_scheduler(section: Field, source: Source) -> str:
    return section.only("gangSchedulerName")["gangSchedulerName"].text("")


def _start(shared: ControllerContext) -> None:
    def build() -> object:
        from emulator.addons.pytorch.controller import PyTorchJobController

        return PyTorchJobController(shared.limited(), shared.caches, shared.settings[_NAME])

    shared.on_first(PYTORCH_JOBS, build)


TRAINING_OPERATOR = AddOn(
    _NAME,
    kinds=[STRATEGY],
    job_kinds=[JOB_KIND],
    start=_start,
    rate_limit=RateLimit(20.0, 30),  # controller-runtime's default
    scenario_keys={_NAME: ScenarioKey(_read_gang_scheduler)},
    manifest_rules=ManifestRules({PYTORCH_JOBS: {"spec": PyTorchSpec}}),
    vocabulary=_VOCABULARY,
    meters=[PyTorchJobMeter],
)
