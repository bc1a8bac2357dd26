"""LeaderWorkerSet as an add-on."""

from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from emulator.addons.base.meter import JobKindMeter
from emulator.addons.lws.api import JOB_KIND, LEADER_WORKER_SETS, SETTINGS, SetSpec, spec_of
from emulator.addons.lws.webhooks import POD_WEBHOOK, STRATEGY
from emulator.controllers.base.controller_context import ControllerContext
from emulator.scenario.add_on import AddOn, ScenarioKey
from emulator.scenario.expect.spelling.vocabulary import Vocabulary, words
from emulator.scenario.source import ManifestRules, Source

_VOCABULARY = Vocabulary(
    condition_types={"LeaderWorkerSet": words("Available Progressing UpdateInProgress")},
    reasons=words("AllGroupsReady GroupsProgressing GroupsUpdating"),
    fields=words("replicas readyReplicas updatedReplicas hpaPodSelector leaderWorkerTemplate"),
)


class LeaderWorkerSetMeter(JobKindMeter):
    """Counts the leaders that have no StatefulSet yet. A group's workers are wanted once theirs exists."""

    job_kind, watches, is_in_workloads = JOB_KIND, (LEADER_WORKER_SETS,), False

    def due(self, obj: Obj) -> int:
        return spec_of(obj).replicas


def _read_settings(section: Field, source: Source) -> Obj | None:
    provider = section.only("schedulerProvider")["schedulerProvider"]
    return {"schedulerProvider": provider.choice(("volcano",))} if provider.given else None


def _start(shared: ControllerContext) -> None:
    def build() -> object:
        from emulator.addons.lws.controller import LeaderWorkerSetController

        return LeaderWorkerSetController(shared.limited(), shared.caches, bool(shared.settings[SETTINGS]))

    shared.on_first(LEADER_WORKER_SETS, build)


LWS = AddOn(
    "lws",
    kinds=[STRATEGY],
    admission=[POD_WEBHOOK],
    job_kinds=[JOB_KIND],
    start=_start,
    rate_limit=RateLimit(500.0, 500),
    scenario_keys={SETTINGS: ScenarioKey(_read_settings, is_stored=True)},
    manifest_rules=ManifestRules({LEADER_WORKER_SETS: {"spec": SetSpec}}),
    vocabulary=_VOCABULARY,
    meters=[LeaderWorkerSetMeter],
)
