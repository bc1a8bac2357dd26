"""An AddOn holds all that a system beside Kubernetes brings to a run. docs/extend/add-on.md explains it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.input.fields import Field
from apiserver.registry.extension import AdmissionPlugin
from apiserver.registry.strategy import Strategy
from apiserver.storage.store import Migration
from emulator.controllers.base.controller_context import Start
from emulator.controllers.base.job_kind import JobKind
from emulator.measure.meter import Meters
from emulator.readouts.sources import Reader
from emulator.report.run import DrawSection
from emulator.scenario.expect.spelling.vocabulary import Vocabulary
from emulator.scenario.source import ManifestRules, Source
from emulator.spec.scenario import Scenario


class ScenarioKey(Struct, frozen=True):
    """A top-level key of a scenario that belongs to an add-on."""

    read: Callable[[Field, Source], Any]  # is also called if the scenario lacks the key
    is_stored: bool = False  # the value goes into the ClusterSettings' `spec`, where admission plugins can read it
    may_name_a_file: bool = False  # the saved scenario then has the file's absolute path


class AddOn(Struct, frozen=True, eq=False):
    """An add-on. Only `name` is needed."""

    name: str

    # In the API server:
    kinds: Sequence[Strategy] = ()
    admission: Sequence[AdmissionPlugin] = ()
    readers: Sequence[Reader] = ()  # for resources that are computed and not stored
    migrations: Sequence[Migration] = ()  # from etcd format 1

    # In the controllers' process:
    start: Start | None = None
    rate_limit: RateLimit | None = None  # the default of `controlPlane.NAME`
    # Returns the `settings` that `start` is given. By default, they are the values of `scenario_keys` by key.
    settings: Callable[[Scenario], Any] | None = None

    # Between the add-ons that have kinds of job and those that queue jobs:
    job_kinds: Sequence[JobKind] = ()
    # Takes the `job_kinds` of all add-ons, and returns more admission plugins. `start` is then given those kinds too.
    job_admission: Callable[[Sequence[JobKind]], Sequence[AdmissionPlugin]] | None = None

    # When a scenario is loaded:
    scenario_keys: Mapping[str, ScenarioKey] = {}
    manifest_rules: ManifestRules = ManifestRules()
    vocabulary: Vocabulary = Vocabulary()

    # In the result and the report:
    meters: Meters = ()
    sections: Sequence[DrawSection] = ()
