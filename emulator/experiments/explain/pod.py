"""`schedlab explain POD`: finds the pod, and asks the kube engine about it."""

import asyncio

from apiserver.model.input.fields import InputError, suggestion
from apiserver.model.kinds import RESOURCE_CLAIM_TEMPLATES
from apiserver.model.objects import Obj, key_of
from apiserver.model.run_errors import RunError
from emulator.experiments.cluster_input import (
    Config,
    LiveCluster,
    Objects,
    Warn,
    configuration_in,
    objects_of,
    profile_for,
)
from emulator.experiments.device_claims import with_own_claims
from schedulers.engines.kube.explanation import Explanation, explain
from schedulers.engines.kube.framework.status import AttemptError
from schedulers.engines.kube.profiles import watched_by

_MOST_NAMES_OFFERED = 20


def explain_pod(
    name: str, namespace: str | None, files: Objects, live: LiveCluster | None, config_file: Config, warn: Warn
) -> Explanation:
    config = configuration_in(config_file, warn)
    objects = objects_of(files, live, [*watched_by(config), RESOURCE_CLAIM_TEMPLATES], warn)
    templates = {key_of(obj): obj for obj in objects if obj["kind"] == "ResourceClaimTemplate"}
    subject, claims = with_own_claims(_find(name, namespace, objects), templates)
    profile = profile_for(subject, config, config_file, bool(files), warn)
    if node := subject["spec"].get("nodeName"):
        warn(f"{key_of(subject)} is on {node} already. This is what would happen if it were placed again now")
    try:
        return asyncio.run(explain(subject, objects + claims, config, profile))
    except AttemptError as error:
        raise RunError(str(error)) from None


def _find(wanted: str, namespace: str | None, objects: list[Obj]) -> Obj:
    """Return the pod with this name. A bare name is looked for in `default`, and then in every namespace."""
    pods = {key_of(obj): obj for obj in objects if (obj["apiVersion"], obj["kind"]) == ("v1", "Pod")}
    if wanted in pods:
        return pods[wanted]
    name = wanted.removeprefix("pod/").removeprefix("pods/")
    if (key := f"{namespace or 'default'}/{name}") in pods:
        return pods[key]
    namesakes = [key for key, pod in pods.items() if pod["metadata"]["name"] == name and not namespace]
    if len(namesakes) > 1:
        raise InputError(f"which {name}? There are {', '.join(namesakes)}")
    if namesakes:
        return pods[namesakes[0]]
    hint = suggestion(name if "/" in name else key, list(pods))
    is_long = hint.startswith("Known") and len(pods) > _MOST_NAMES_OFFERED
    raise InputError(f"there is no pod {wanted}. {'' if is_long else hint}".rstrip())
