"""Reads the top level of a KubeSchedulerConfiguration."""

from dataclasses import dataclass, replace
from pathlib import Path

from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.input.documents import only_document
from apiserver.model.input.fields import Field
from apiserver.model.input.yaml_text import documents_in, read_documents
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.decoding import decoded
from schedulers.engines.kube.config.profiles import read_profile
from schedulers.engines.kube.config.schema import API_VERSION, CONFIGURATION
from schedulers.engines.kube.extenders.settings import ExtenderSettings, read_extenders
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings
from schedulers.leader_election import read_election

KIND = "KubeSchedulerConfiguration"

_LONGEST_BACKOFF = 2**31  # seconds; a longer one is no different
_WITHOUT_EFFECT = ("parallelism", "delayCacheUntilActive", "enableProfiling", "enableContentionProfiling")


@dataclass(frozen=True)
class Configuration:
    """A KubeSchedulerConfiguration, checked and with its defaults filled in."""

    profiles: dict[str, ProfileSettings]  # keyed by each `spec.schedulerName` that the scheduler serves
    extenders: tuple[ExtenderSettings, ...] = ()
    initial_backoff: int = 1  # seconds
    max_backoff: int = 10


def default_configuration(scheduler: str = DEFAULT_SCHEDULER) -> Configuration:
    return read_configuration(ConfigSource(scheduler, Field(None, ""), Path(), lambda *_: None))


def read_configuration(source: ConfigSource) -> Configuration:
    document, source = configuration_document(source)
    read_election(document["leaderElection"])
    document["parallelism"].integer(1, least=1)
    document["clientConnection"]["burst"].integer(0)
    if unused := [key for key in _WITHOUT_EFFECT if document[key].given]:
        others = f", and nor has {' or '.join(unused[1:])}" if unused[1:] else ""
        source.warn(document[unused[0]], f"has no effect here{others}")
    initial = document["podInitialBackoffSeconds"].integer(Configuration.initial_backoff, least=1)
    longest = document["podMaxBackoffSeconds"].integer(Configuration.max_backoff, least=initial)
    extenders = read_extenders(document["extenders"], source)
    profiles = _read_profiles(document, any(each.ignored_resources for each in extenders), source)
    backoffs = (min(seconds, _LONGEST_BACKOFF) for seconds in (initial, longest))
    return Configuration(_by_name(profiles, source.scheduler), extenders, *backoffs)


def configuration_document(source: ConfigSource) -> tuple[Field, ConfigSource]:
    """Return the decoded document, and a source whose paths are relative to the document's file.

    The document may be inline, in a file, or inside the ConfigMap that a scheduler's pod mounts.
    """
    document, is_inline = source.config, True
    if document.given and not isinstance(document.value, dict):
        path = source.folder / document.text()
        document = only_document(read_documents(path, document if document.source else None), str(path), KIND)
        source, is_inline = replace(source, folder=path.parent), False
    if document["kind"].value == "ConfigMap":
        texts = [text for _, text in document["data"].items() if KIND in text.text("")]
        text = texts[0] if len(texts) == 1 else document["data"].fail(f"expected one {KIND}")
        document, is_inline = only_document(documents_in(text.text(), text.place), text.place, KIND), False
    for key, value in (("kind", KIND), ("apiVersion", API_VERSION)):
        if not (is_inline or document[key].value):
            document[key].fail(f"is required in a file. Add the line `{key}: {value}`")
        document[key].choice((value,), value)
    return decoded(document, CONFIGURATION), source


def client_connection(source: ConfigSource) -> Field:
    """Return the `clientConnection` section. Only its `qps` and `burst` have an effect."""
    return configuration_document(source)[0]["clientConnection"]


def _read_profiles(document: Field, ignores_resources: bool, source: ConfigSource) -> list[ProfileSettings]:
    percentage = document["percentageOfNodesToScore"].integer(0, most=100)
    entries = document["profiles"].entries() or [Field(None, document.source, document.line)]
    profiles: list[ProfileSettings] = []
    for entry in entries:
        profile = read_profile(entry, percentage, ignores_resources, source)
        if not profile.name and (len(entries) > 1 or entry["schedulerName"].given):
            entry["schedulerName"].fail("is required")
        if any(other.name == profile.name for other in profiles):
            entry["schedulerName"].fail(f"{profile.name!r} is given twice")
        if profiles and _queue_sort(entry, profile) != _queue_sort(entries[0], profiles[0]):
            entry["plugins"]["queueSort"].fail(
                "all profiles share one queue, so each needs the same queueSort section, plugin and arguments"
            )
        profiles.append(profile)
    return profiles


def _queue_sort(entry: Field, profile: ProfileSettings) -> tuple[object, ...]:
    """Return all that upstream requires to be equal in every profile."""
    section, (plugin,) = entry["plugins"]["queueSort"], profile.enabled["queueSort"]
    disabled = [each["name"].value for each in section["disabled"].entries()]
    arguments = (each["args"].plain() for each in entry["pluginConfig"].entries() if each["name"].value == plugin)
    return plugin, section["enabled"].plain() or [], disabled, next(arguments, None)


def _by_name(profiles: list[ProfileSettings], scheduler: str) -> dict[str, ProfileSettings]:
    """Return the profiles by scheduler name. The first also serves the scheduler's own name if no other has it."""
    named = {profile.name: profile for profile in profiles}
    if len(profiles) == 1 and profiles[0].name in ("", DEFAULT_SCHEDULER):
        named = {}
    return {scheduler: profiles[0]} | named
