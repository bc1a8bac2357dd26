"""The add-ons of one run, and the key `addOns` that names the user's own."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from apiserver.model.apis.gang_kinds import NATIVE_WORKLOADS
from apiserver.model.input.fields import Field, InputError
from apiserver.model.kinds import KINDS
from apiserver.model.requests import Request
from apiserver.model.run_errors import code_files_of, remember_add_on
from apiserver.registry.extension import AdmissionPlugin, Extension
from apiserver.registry.kinds import strategies_with
from apiserver.registry.stored import is_json
from emulator.measure.declarations import fields_of
from emulator.measure.meter import Meter
from emulator.scenario.add_on import AddOn, ScenarioKey
from emulator.scenario.expect.spelling.vocabulary import KUBERNETES, merged
from emulator.scenario.source import Source
from schedulers.extensions import FAILURES, describe, load, locate_object, module_of
from schedulers.given_code import GIVEN, defining_module, is_local

ENTRY_POINTS = "schedlab.add_ons"
SCENARIO_KEYS = (
    *("apiVersion", "kind", "metadata", "seed", "duration", "warmup", "cooldown", "latency", "nodes", "controlPlane"),
    *("metrics", "addOns", "concurrency", "schedulers", "workloads", "manifests", "timeline", "expect", "sweep"),
    "description",
    "replay",
    "reschedule",
)


class AddOns:
    """Several add-ons, with their parts merged in order."""

    def __init__(self, built_in: Sequence[AddOn], references: tuple[str, ...] = ()) -> None:
        """`references` name the user's own add-ons. Raises ValueError if two add-ons claim the same thing."""
        self.built_in, self.references = built_in, references
        self.own = {reference: load_add_on(reference) for reference in references}
        self.all = add_ons = [*built_in, *self.own.values()]
        _refuse_repeats("the name", (each.name for each in add_ons))
        _refuse_repeats("the scenario key", [*SCENARIO_KEYS, *(key for each in add_ons for key in each.scenario_keys)])
        self.job_kinds = [job_kind for each in add_ons for job_kind in each.job_kinds]
        self.extension = Extension(
            tuple(strategy for each in add_ons for strategy in each.kinds),
            tuple(plugin for each in add_ons for plugin in self._plugins_of(each)),
        )
        self.kinds = {resource: strategy.kind for resource, strategy in strategies_with(self.extension).items()}
        self.readers = [reader for each in add_ons for reader in each.readers]
        self.migrations = [migration for each in add_ons for migration in each.migrations]
        self.rate_limits = {each.name: each.rate_limit for each in add_ons if each.rate_limit}
        self.scenario_keys = {name: key for each in add_ons for name, key in each.scenario_keys.items()}
        self.keys_that_name_files = [name for name, key in self.scenario_keys.items() if key.may_name_a_file]
        self.manifest_rules = [each.manifest_rules for each in add_ons]
        self.vocabulary = merged(KUBERNETES, *(each.vocabulary for each in add_ons))
        # The resources whose fields the vocabulary lists.
        self.described = {
            *KINDS,
            NATIVE_WORKLOADS,
            *(s.kind.resource for a in add_ons if a.vocabulary.fields for s in a.kinds),
        }
        self.meters = [meter for each in add_ons for meter in each.meters]
        self.result_fields = fields_of(self.meters)
        self.sections = [section for each in add_ons for section in each.sections]

    @lru_cache(maxsize=8)  # noqa: B019 (it is called on the built-in set, which lives as long as the process)
    def with_own(self, references: tuple[str, ...]) -> "AddOns":
        """Return these built-in add-ons together with the user's own."""
        return AddOns(self.built_in, references) if references else self

    def with_named(self, names: Iterable[Field], folder: Path) -> "AddOns":
        """Return these built-in add-ons together with those that a scenario or an option names. Raises InputError."""
        found = self
        for name in names:
            reference = locate_object(name, folder, ENTRY_POINTS, AddOn, Meter)
            try:
                found = self.with_own(tuple(dict.fromkeys((*found.references, reference))))
            except ValueError as error:
                name.fail(f"cannot install {name.text()}: {error}")
        return found

    def _plugins_of(self, add_on: AddOn) -> Sequence[AdmissionPlugin]:
        return (*add_on.admission, *(add_on.job_admission(self.job_kinds) if add_on.job_admission else ()))

    def read_settings(self, document: Field, source: Source) -> dict[str, Any]:
        """Return the value of each of the add-ons' keys."""
        settings = {
            name: key.read(document[name], source) for a in self.built_in for name, key in a.scenario_keys.items()
        }
        for add_on in self.own.values():
            for name, key in add_on.scenario_keys.items():
                settings[name] = _read_users_key(key, document[name], source)
        return settings

    def may_add_nodes(self, document: Field, written: Sequence[Request]) -> bool:
        """Return whether the scenario uses an add-on that makes nodes."""
        return any(
            any(document[key].given for key in each.scenario_keys) or any(r.resource in pools for r in written)
            for each in self.all
            if (pools := each.vocabulary.node_pools)
        )


def load_add_on(reference: str) -> AddOn:
    """Load a user's add-on, and have the errors that are raised in its file blamed on it."""
    found = load(reference)
    add_on: AddOn = AddOn(found.__name__, meters=[found]) if isinstance(found, type) else found  # a meter on its own
    parts = (*add_on.meters, *map(type, add_on.kinds), *add_on.admission, add_on.start)
    own = (
        []
        if is_local(reference)
        else [str(((reference in GIVEN and defining_module(found)) or module_of(reference)).__file__)]
    )
    for file in own or {file for part in parts for file in code_files_of(part)}:
        remember_add_on(add_on.name, file)
    return add_on


def _read_users_key(key: ScenarioKey, field: Field, source: Source) -> Any:
    try:
        value = key.read(field, source)
    except InputError:
        raise
    except FAILURES as error:
        field.fail(f"the add-on failed to read this: {describe(error)}")
    # A live run sends the value to a process that has not loaded the user's file yet.
    return value if is_json(value) else field.fail("the add-on must read this as dicts, lists, texts and numbers")


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"{what} {name!r} is taken")
        seen.add(name)
