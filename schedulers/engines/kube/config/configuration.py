"""The top level of a KubeSchedulerConfiguration."""

from dataclasses import dataclass, replace
from pathlib import Path

from apiserver.model.fields import Field
from apiserver.model.shape import DEFAULT_SCHEDULER
from apiserver.model.yaml_text import read_documents
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.profiles import read_profile
from schedulers.engines.kube.extenders.settings import ExtenderSettings, read_extenders
from schedulers.engines.kube.framework.profile import ProfileSettings

API_VERSION = "kubescheduler.config.k8s.io/v1"
KIND = "KubeSchedulerConfiguration"

_READ = ("profiles", "extenders", "percentageOfNodesToScore", "podInitialBackoffSeconds", "podMaxBackoffSeconds")
_READ_BY_THE_SCENARIO = ("leaderElection",)
_WITHOUT_EFFECT = (
    *("parallelism", "clientConnection", "delayCacheUntilActive"),
    *("enableProfiling", "enableContentionProfiling"),
)


@dataclass(frozen=True)
class Configuration:
    profiles: dict[str, ProfileSettings]  # by each `spec.schedulerName` that is answered
    extenders: tuple[ExtenderSettings, ...] = ()
    initial_backoff: int = 1  # seconds
    max_backoff: int = 10


def default_configuration(scheduler: str = DEFAULT_SCHEDULER) -> Configuration:
    return read_configuration(ConfigSource(scheduler, Field(None, ""), Path(), lambda *_: None))


def read_configuration(source: ConfigSource) -> Configuration:
    document, source = _document(source)
    document.only("apiVersion", "kind", *_READ, *_READ_BY_THE_SCENARIO, *_WITHOUT_EFFECT)
    document["kind"].choice((KIND,), KIND)
    document["apiVersion"].choice((API_VERSION,), API_VERSION)
    if idle := [key for key in _WITHOUT_EFFECT if document[key].given]:
        others = f", and nor has {' or '.join(idle[1:])}" if idle[1:] else ""
        source.warn(document[idle[0]], f"has no effect here{others}")
    initial = document["podInitialBackoffSeconds"].integer(Configuration.initial_backoff, least=1, most=2**31)
    return Configuration(
        _by_name(_read_profiles(document, source), source.scheduler),
        read_extenders(document["extenders"], source),
        initial,
        document["podMaxBackoffSeconds"].integer(Configuration.max_backoff, least=initial, most=2**31),
    )


def _document(source: ConfigSource) -> tuple[Field, ConfigSource]:
    """Paths in a file are relative to that file."""
    if not source.config.given or isinstance(source.config.value, dict):
        return source.config, source
    path = source.folder / source.config.text()
    documents = read_documents(path, source.config if source.config.source else None)
    if len(documents) != 1:
        Field(None, str(path), documents[1].line if documents else 1).fail(f"expected one {KIND}")
    return documents[0], replace(source, folder=path.parent)


def _read_profiles(document: Field, source: ConfigSource) -> list[ProfileSettings]:
    percentage = document["percentageOfNodesToScore"].integer(0, most=100)
    entries = document["profiles"].entries() or [Field(None, document.source, document.line)]
    profiles: list[ProfileSettings] = []
    for entry in entries:
        profile = read_profile(entry, percentage, source)
        if len(entries) > 1:
            entry["schedulerName"].required()
        if any(other.name == profile.name for other in profiles):
            entry["schedulerName"].fail(f"{profile.name!r} is given twice")
        if profiles and profile.enabled["queueSort"] != profiles[0].enabled["queueSort"]:
            entry["plugins"].fail("all profiles share one queue, so they need the same queueSort plugin")
        profiles.append(profile)
    return profiles


def _by_name(profiles: list[ProfileSettings], scheduler: str) -> dict[str, ProfileSettings]:
    """The scheduler's own name is always answered: by the first profile, if none has that name."""
    named = {profile.name: profile for profile in profiles}
    if len(profiles) == 1 and profiles[0].name in ("", DEFAULT_SCHEDULER):
        named = {}
    return {scheduler: profiles[0]} | named
