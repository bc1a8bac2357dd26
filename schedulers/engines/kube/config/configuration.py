"""Reads the top level of a KubeSchedulerConfiguration."""

from dataclasses import dataclass, replace
from pathlib import Path

from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.input.documents import only_document
from apiserver.model.input.fields import Field
from apiserver.model.input.yaml_text import documents_in, read_documents
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.profiles import read_profile
from schedulers.engines.kube.extenders.settings import ExtenderSettings, read_extenders
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings

API_VERSION = "kubescheduler.config.k8s.io/v1"
KIND = "KubeSchedulerConfiguration"

_READ = ("profiles", "extenders", "percentageOfNodesToScore", "podInitialBackoffSeconds", "podMaxBackoffSeconds")
_READ_BY_THE_SCENARIO = ("leaderElection", "clientConnection")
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
    document.only("apiVersion", "kind", *_READ, *_READ_BY_THE_SCENARIO, *_WITHOUT_EFFECT)
    document["kind"].choice((KIND,), KIND)
    document["apiVersion"].choice((API_VERSION,), API_VERSION)
    if unused := [key for key in _WITHOUT_EFFECT if document[key].given]:
        others = f", and nor has {' or '.join(unused[1:])}" if unused[1:] else ""
        source.warn(document[unused[0]], f"has no effect here{others}")
    initial = document["podInitialBackoffSeconds"].integer(Configuration.initial_backoff, least=1, most=2**31)
    return Configuration(
        _by_name(_read_profiles(document, source), source.scheduler),
        read_extenders(document["extenders"], source),
        initial,
        document["podMaxBackoffSeconds"].integer(Configuration.max_backoff, least=initial, most=2**31),
    )


def configuration_document(source: ConfigSource) -> tuple[Field, ConfigSource]:
    """Return the configuration's document, and a source whose paths are relative to the document's file.

    The document may be inline, in a file, or inside the ConfigMap that a scheduler's pod mounts.
    """
    document = source.config
    if document.given and not isinstance(document.value, dict):
        path = source.folder / document.text()
        document = only_document(read_documents(path, document if document.source else None), str(path), KIND)
        source = replace(source, folder=path.parent)
    if document["kind"].value == "ConfigMap":
        texts = [text for _, text in document["data"].items() if KIND in text.text("")]
        text = texts[0] if len(texts) == 1 else document["data"].fail(f"expected one {KIND}")
        document = only_document(documents_in(text.text(), text.place), text.place, KIND)
    return document, source


def client_connection(source: ConfigSource) -> Field:
    """Return the `clientConnection` section. Only its `qps` and `burst` have an effect."""
    document, _ = configuration_document(source)
    return document["clientConnection"].only("qps", "burst", "kubeconfig", "acceptContentTypes", "contentType")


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
    """Return the profiles by scheduler name. The first also serves the scheduler's own name if no other has it."""
    named = {profile.name: profile for profile in profiles}
    if len(profiles) == 1 and profiles[0].name in ("", DEFAULT_SCHEDULER):
        named = {}
    return {scheduler: profiles[0]} | named
