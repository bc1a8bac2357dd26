"""The defaults and checks of a PyTorchJob."""

from collections.abc import Iterator
from typing import Any

from apiserver.model.objects import Obj
from apiserver.model.values.names import dns_label_fault
from apiserver.registry.validation.custom import check_quantities
from apiserver.registry.validation.problems import Problems, check_choice, check_text, forbidden, required
from emulator.addons.base.strategy import POD_TEMPLATE, Rules, check_pod_template
from emulator.addons.pytorch import api
from emulator.addons.pytorch.api import MASTER, WORKER, PyTorchSpec, PyTorchStatus

_ROLES = "spec.pytorchReplicaSpecs"


def _defaults(spec: Obj) -> None:
    spelt = {role.lower(): role for role in (MASTER, WORKER)}
    spec["pytorchReplicaSpecs"] = {
        spelt.get(key.lower(), key): each for key, each in spec["pytorchReplicaSpecs"].items()
    }


def _embedded(raw: Obj) -> Iterator[tuple[Any, str, str]]:
    for role, replicas in raw["pytorchReplicaSpecs"].items():
        yield replicas["template"], POD_TEMPLATE, f"{_ROLES}.{role}.template"


def _check_always(job: Obj, spec: PyTorchSpec, old: Obj | None) -> Problems:
    for role in spec.roles:
        yield from check_choice({role: role}, role, _ROLES, (MASTER, WORKER))
    amounts = spec.run_policy.scheduling_policy.min_resources or {}
    yield from check_quantities(amounts, "spec.runPolicy.schedulingPolicy.minResources")


def _check(job: Obj, spec: PyTorchSpec) -> Problems:
    name = job["metadata"]["name"]
    yield from check_text("metadata.name", name, dns_label_fault(name))
    for role, replicas in spec.roles.items():
        yield from check_pod_template(replicas.template, path := f"{_ROLES}.{role}.template")
        if all(each.get("name") != api.CONTAINER for each in replicas.template["spec"]["containers"]):
            yield required(f"{path}.spec.containers", f"must have at least one container with name {api.CONTAINER}")
        if role == MASTER and replicas.replicas != 1:
            yield forbidden(f"{_ROLES}.{role}.replicas", "must be 1")


_RULES = Rules(PyTorchSpec, PyTorchStatus, _embedded, _check, _check_always, _defaults)
STRATEGY = _RULES.strategy(api.KIND, idle_fields=("elasticPolicy.metrics",))
