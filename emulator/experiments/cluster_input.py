"""Reads the objects and the scheduler configuration that `explain` and `capacity` are asked about."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from apiserver.model.errors import ApiError
from apiserver.model.input.fields import Field, InputError, suggestion
from apiserver.model.objects import Obj
from apiserver.registry.offline import admitted
from emulator.addons.built_in import BUILT_IN
from emulator.scenario.sections.manifests import read_manifests
from emulator.scenario.source import Source
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.configuration import Configuration, read_configuration
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings

Warn = Callable[[str], None]
Objects = Sequence[Path | Obj]  # files, folders, and objects that were given in Python
Config = Path | Obj | None  # a KubeSchedulerConfiguration


class LiveCluster(NamedTuple):
    """The cluster to read if no files are given. By default, it is that of $KUBECONFIG's current context."""

    kubeconfig: Path | None = None
    context: str | None = None


def objects_of(files: Objects, live: LiveCluster | None, watched: list[str], warn: Warn) -> list[Obj]:
    """Return the files' objects, or else a live cluster's namespaces, nodes, pods and `watched` resources."""
    live = live or LiveCluster()
    if files and any(live):
        raise InputError(f"give -f or {'--kubeconfig' if live.kubeconfig else '--context'}, not both")
    return from_files(files, warn) if files else from_cluster(live, watched, warn)


def from_files(files: Objects, warn: Warn) -> list[Obj]:
    """Return the files' objects as the API server would store them."""
    if missing := [file for file in files if isinstance(file, Path) and not file.exists()]:
        raise InputError(f"cannot read {missing[0]}: No such file or directory")
    source = Source(Path(), dict(BUILT_IN.kinds), BUILT_IN.manifest_rules)
    named = [field_for(each, "-f" if isinstance(each, Path) else "objects") for each in files]
    manifests = read_manifests(Field(named, "-f"), source, at_start=True)
    for warning in source.warnings:
        if "only stored" not in warning:  # that warning holds for a run, but here plugins do read such kinds
            warn(warning)
    try:
        return admitted([request.body for _, request in manifests], BUILT_IN.extension, source.calendar)
    except ApiError as error:
        name = (error.details or {}).get("name")
        blamed = [field for field, request in manifests if request.body["metadata"].get("name") == name]
        place = (
            (blamed[-1] if error.code == 409 else blamed[0]).place
            if blamed
            else files[0]
            if isinstance(files[0], Path)
            else "objects"
        )
        raise InputError(f"{place}: {error.message}") from None


def field_for(given: Path | Obj | None, source: str) -> Field:
    return Field.of(str(given) if isinstance(given, Path) else given, source)


def from_cluster(live: LiveCluster, watched: list[str], warn: Warn) -> list[Obj]:
    from emulator.experiments.live_objects import list_objects
    from emulator.runtime.upstream.api.kubeconfig import access_in

    return asyncio.run(list_objects(access_in(live.kubeconfig, live.context), watched, warn))


def configuration_in(file: Config, warn: Warn) -> Configuration:
    named = field_for(file, "config" if isinstance(file, dict) else "")
    return read_configuration(ConfigSource("", named, Path(), lambda about, text: warn(f"{about.place}: {text}")))


def profile_for(pod: Obj, config: Configuration, file: Config, is_from_file: bool, warn: Warn) -> ProfileSettings:
    """Return the pod's profile. A single profile serves any schedulerName, as it would in a scenario."""
    scheduler = pod["spec"]["schedulerName"]
    if not file and not (is_from_file and scheduler == "default-scheduler"):
        warn(f"this takes {scheduler} to run the default profile. If it does not, give its configuration with --config")
    names = [name for name in config.profiles if name]
    if scheduler not in names and len(names) > 1:
        place = file if isinstance(file, Path) else "config"
        raise InputError(f"{place}: no profile is called {scheduler}, as the pod asks. {suggestion(scheduler, names)}")
    return config.profiles.get(scheduler) or config.profiles[""]
