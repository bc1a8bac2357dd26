"""Reads the objects and the scheduler configuration that `explain` and `capacity` are asked about."""

import asyncio
from collections.abc import Callable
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


class LiveCluster(NamedTuple):
    """The cluster to read if no files are given. By default, it is that of $KUBECONFIG's current context."""

    kubeconfig: Path | None = None
    context: str | None = None


def objects_of(files: list[Path], live: LiveCluster | None, watched: list[str], warn: Warn) -> list[Obj]:
    """Return the files' objects, or else a live cluster's namespaces, nodes, pods and `watched` resources."""
    live = live or LiveCluster()
    if files and any(live):
        raise InputError(f"give -f or {'--kubeconfig' if live.kubeconfig else '--context'}, not both")
    return from_files(files, warn) if files else from_cluster(live, watched, warn)


def from_files(files: list[Path], warn: Warn) -> list[Obj]:
    """Return the files' objects as the API server would store them."""
    if missing := [file for file in files if not file.exists()]:
        raise InputError(f"cannot read {missing[0]}: No such file or directory")
    source = Source(Path(), dict(BUILT_IN.kinds), BUILT_IN.manifest_rules)
    manifests = read_manifests(Field([Field(str(file), "-f") for file in files], "-f"), source, at_start=True)
    for warning in source.warnings:
        if "only stored" not in warning:  # that warning holds for a run, but here plugins do read such kinds
            warn(warning)
    try:
        return admitted([request.body for _, request in manifests], BUILT_IN.extension, source.calendar)
    except ApiError as error:
        name = (error.details or {}).get("name")
        blamed = [field for field, request in manifests if request.body["metadata"].get("name") == name]
        place = (blamed[-1] if error.code == 409 else blamed[0]).place if blamed else files[0]
        raise InputError(f"{place}: {error.message}") from None


def from_cluster(live: LiveCluster, watched: list[str], warn: Warn) -> list[Obj]:
    from emulator.experiments.live_objects import list_objects
    from emulator.runtime.upstream.api.kubeconfig import access_in

    return asyncio.run(list_objects(access_in(live.kubeconfig, live.context), watched, warn))


def configuration_in(file: Path | None, warn: Warn) -> Configuration:
    named = Field(str(file) if file else None, "")
    return read_configuration(ConfigSource("", named, Path(), lambda about, text: warn(f"{about.place}: {text}")))


def profile_for(pod: Obj, config: Configuration, file: Path | None, is_from_file: bool, warn: Warn) -> ProfileSettings:
    """Return the pod's profile. A single profile serves any schedulerName, as it would in a scenario."""
    scheduler = pod["spec"]["schedulerName"]
    if not file and not (is_from_file and scheduler == "default-scheduler"):
        warn(f"this takes {scheduler} to run the default profile. If it does not, give its configuration with --config")
    names = [name for name in config.profiles if name]
    if scheduler not in names and len(names) > 1:
        raise InputError(f"{file}: no profile is called {scheduler}, as the pod asks. {suggestion(scheduler, names)}")
    return config.profiles.get(scheduler) or config.profiles[""]
