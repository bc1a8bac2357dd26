"""Reads the objects that configure admission checks. Earlier releases stored them unchecked, so any may be invalid."""

import msgspec

from apiserver.model.objects import Obj
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.fields import spec_of
from emulator.addons.kueue.api.specs import CheckRule, ChecksStrategy, ProvisioningConfigSpec


def check_rules(strategy: object) -> list[CheckRule]:
    try:
        return msgspec.convert(strategy or {}, ChecksStrategy).admission_checks
    except msgspec.ValidationError:
        return []


def is_provisioning(check: Obj) -> bool:
    spec = check.get("spec")
    return isinstance(spec, dict) and spec.get("controllerName") == names.PROVISIONING_CONTROLLER


def provisioning_config(check: Obj, configs: dict[str, Obj]) -> ProvisioningConfigSpec | str:
    """Return the config that the check names, or why there is none."""
    try:
        if (reference := spec_of(check).parameters) is None:
            return "missing parameters reference"
        if (reference.api_group, reference.kind) != (names.GROUP, "ProvisioningRequestConfig"):
            return f"bad parameters reference: expected a ProvisioningRequestConfig of the group {names.GROUP}"
        if reference.name not in configs:
            return f'ProvisioningRequestConfig.{names.GROUP} "{reference.name}" not found'
        config: ProvisioningConfigSpec = spec_of(configs[reference.name])
    except msgspec.ValidationError as error:
        return str(error)
    return config
