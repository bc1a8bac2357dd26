"""Replaces every text in a scrubbed object, but for those that are known to give nothing away and to have a meaning.

Objects are searched by their fields' names and not by their kinds, so an add-on's kinds need no rules of their own.
"""

import json
import re
from functools import lru_cache
from typing import Any

from apiserver.model.core.gpus.inventory import (
    HAMI_ALLOCATED,
    HAMI_REGISTER,
    KOORDINATOR_ALLOCATED,
    VOLCANO_ALLOCATED,
    VOLCANO_REGISTER,
    koordinator_minors,
)
from apiserver.model.core.gpus.values import FAILED_GPUS
from apiserver.model.emulation.behaviour import USE_ANNOTATIONS
from apiserver.model.emulation.commands import WITHHELD
from apiserver.model.kinds import Kinds
from apiserver.model.objects import Obj
from emulator.experiments.recording.devices import CEL_KEYWORDS, DeviceNames
from emulator.experiments.recording.discovery import METRICS
from emulator.experiments.recording.pseudonyms import Pseudonyms
from emulator.experiments.recording.well_known import domain_pattern
from emulator.saving.redaction import is_labels
from emulator.scenario.expect.spelling.vocabulary import words

# Kubernetes or an add-on gives these words a meaning, or builds names with them.
_WORDS = """
    default kube kubernetes system public node lease cluster critical scheduler controller manager root main
    true false True False yes no none None latest sha256 docker library io com org k8s
    cpu memory ephemeral storage hugepages attachable volumes gpu requests limits count storageclass loadbalancers
    nodeports metadata name linux windows amd64 arm64 control plane master worker head headgroup leader launcher
    submitter group pytorch ray volcano yunikorn kueue keda hpa karpenter autoscaler plugin svc ssh env
    spot on demand reserved csi ebs aws pd gke gce disk file azure cinder openstack portworx pxd vsphere vmware
    template revision hash generation uid iqn eui naa runtime unconfined localhost kuberay operator plugins
    CriticalAddonsOnly ToBeDeletedByClusterAutoscaler DeletionCandidateOfClusterAutoscaler agentpool
"""
_KNOWN_MANAGER = re.compile(r"kube-[a-z-]+|kubelet|kubectl[a-z-]*|helm|schedlab[a-z-]*|vc-[a-z-]+|(?:vpa|keda)-[a-z-]+")

_KEPT_FIELDS = frozenset(
    words("command args entrypoint schedule timeZone timezone start end scopeName kubeletVersion resourceVersion")
)
# In other fields a word with a capital, such as NoSchedule, is one of the API's constants, and a number is an amount.
_HOLDS_A_NAME = re.compile(
    r"(?i).*(?:name|namespace|key|value|path|label|id|user|dir|directory|host|handle|selector|image|query|topic|role"
    r"|server|share|pool|volume|repository|revision|prefix|level|root|universal)s?"
)
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_CONSTANT = re.compile(rf"[A-Z][A-Za-z0-9]*|{_NUMBER}(?:[KMGTPE]i?|[numk])?|(?:{_NUMBER}(?:[hm]|m?s))+")
_METRIC_VALUE = frozenset(words("type value averageValue averageUtilization"))  # the fields of an autoscaler's target
_KEPT_TEXT = re.compile(rf"/?{WITHHELD}(?:-[0-9]+)?|[0-9]{{4}}-[0-9-]{{5}}T[0-9:.]+(?:Z|[+-][0-9:]{{5}})")
_FIELD_NAME = re.compile(r"\$?[A-Za-z][A-Za-z0-9]*")
# People chose the keys of these maps.
_MAPS = words("disruptedPods volumeAttributes parameters options attributes details taskStatusCount minTaskMember tags")
# The values of these labels describe a machine, and are looked up in catalogues.
_MACHINE_LABEL = re.compile(
    r".*/(?:os|arch|capacity-type|capacityType|gpu[.-].+"
    r"|instance-(?:type|category|family|generation|size|hypervisor|cpu.*|gpu.*|memory))"
)
_PUBLIC_ZONE = re.compile(  # such as a, us-east-1a, europe-west4-b or eastus2-1, which catalogues name too
    r"[a-z]|(?:[a-z]{2}|europe|asia|australia|africa|(?:north|south)america)-(?:north|south|east|west|central)+-?[0-9]+"
    r"(?:-?[a-z])?|(?:north|south|east|west|central)+(?:us|europe|asia)[0-9]?(?:-[0-9])?"
)
# These well-known keys hold a name that a person chose.
_KEY_WITH_A_NAME = re.compile(
    r"(node-role\.kubernetes\.io/|container\.(?:apparmor|seccomp)\.[a-z.]+/|schedlab/[a-z-]+\.|)"
    r"([\w.-]+?)(|\.(?:storageclass\.storage|deviceclass\.resource)\.k8s\.io/.+)"
)
# These annotations hold curves or settings, and no names.
_KEPT_ANNOTATIONS = (
    *USE_ANNOTATIONS,
    *(f"schedlab/{each}" for each in words("image-size kubelet fault res-req")),
    FAILED_GPUS,
)
# These annotations list devices. The first field of a record, or `id` in JSON, is a device's UUID.
_DEVICE_LISTS = (HAMI_REGISTER, HAMI_ALLOCATED, VOLCANO_REGISTER, VOLCANO_ALLOCATED)
_DEVICE_ID = re.compile(r'(?<="id":")[^"]+|(?<="id": ")[^"]+|(?:^|(?<=[:;]))[A-Za-z][\w-]*(?=,(?!\s*"))')


class Anonymizer:
    """Gives one cluster's objects new names, under which all selectors and references match what they matched."""

    def __init__(self, installed: Kinds) -> None:
        kinds = (*installed.values(), METRICS)
        self._groups, self._kinds = {kind.group for kind in kinds}, {kind.name for kind in kinds}
        of_kinds = (word for kind in kinds for word in (kind.name, kind.singular, *re.split(r"[.-]", kind.resource)))
        self._pseudonyms = Pseudonyms({*words(_WORDS), *CEL_KEYWORDS, *of_kinds})
        self._devices = DeviceNames(self._pseudonyms.text)
        self._well_known = re.compile(rf"(?<![\w.-])({domain_pattern(installed)}/[\w.-]+)")
        self.name = lru_cache(maxsize=1 << 14)(self._new_name)

    def anonymized(self, obj: Obj) -> Obj:
        return {
            key if _FIELD_NAME.fullmatch(key) else self.name(key): self._value(key, value, obj)
            for key, value in obj.items()
        }

    def manager(self, name: str) -> str:
        return name if _KNOWN_MANAGER.fullmatch(name) else self.name(name)

    def _value(self, field: str, value: Any, holder: Obj) -> Any:
        if isinstance(value, str):
            return self._text(field, value, holder)
        if isinstance(value, list):
            return value if field == "sysctls" else [self._value(field, each, holder) for each in value]
        if not isinstance(value, dict):
            return value
        if field == "annotations":
            return {self.name(key): self._annotation(key, each) for key, each in value.items()}
        if field in ("attributes", "capacity") and all(_is_of_a_device(each) for each in value.values()):
            return self._devices.by_name(value)
        if field == "cel" and isinstance(value.get("expression"), str):
            return {"expression": self._devices.expression(value["expression"])}
        if is_labels(field, value):
            return {self.name(key): self._label(key, each) for key, each in value.items()}
        if "roots" in value:  # Kueue stores nodes' names without their common ends, which may fall within a word
            whole = (value.get("prefix", "") + each + value.get("suffix", "") for each in value["roots"])
            return {"roots": [self.name(each) for each in whole]}
        if field in _MAPS and "apiGroup" not in value:
            return {self.name(key): self._value("value", each, {}) for key, each in value.items()}
        return self.anonymized(value)

    def _text(self, field: str, text: str, holder: Obj) -> str:
        if field in _KEPT_FIELDS or _KEPT_TEXT.fullmatch(text):
            return text
        match field:
            case "message":
                return WITHHELD
            case "value" | "values" if isinstance(holder.get("key"), str):
                return str(self._label(holder["key"], text))
            case "value" | "averageValue" if holder and holder.keys() <= _METRIC_VALUE:
                return text
            case "apiVersion":
                group, slash, version = text.rpartition("/")
                return self._group(group) + slash + version
            case "apiGroup":
                return self._group(text)
            case "matchAttribute" | "distinctAttribute":
                return self._devices.qualified(text)
            case "kind":
                return self.name(text)
            case "fieldPath":
                path, bracket, key = text.partition("[")
                return path + bracket + self.name(key)
            case "type" | "state" if text.replace("-", "").isalpha():  # some add-ons have constants in lower case
                return text
        return text if _CONSTANT.fullmatch(text) and not _holds_a_name(field) else self.name(text)

    def _group(self, group: str) -> str:
        return group if group in self._groups else self.name(group)

    def _label(self, key: str, value: Any) -> Any:
        if not isinstance(value, str) or self._has_a_meaning(key, value):
            return value
        if key.endswith(("/zone", "/region")):  # a volume's label may list several zones
            return "__".join(each if _PUBLIC_ZONE.fullmatch(each) else self.name(each) for each in value.split("__"))
        return self.name(value)

    def _annotation(self, key: str, value: Any) -> Any:
        if key.partition(".")[0] in _KEPT_ANNOTATIONS or self._has_a_meaning(key, str(value)):
            return value
        if key in _DEVICE_LISTS and _DEVICE_ID.search(str(value)):
            return _DEVICE_ID.sub(lambda found: self.name(found[0]), str(value))
        if key == KOORDINATOR_ALLOCATED:
            return json.dumps({"gpu": [{"minor": minor} for minor in koordinator_minors(str(value))]})
        return self._value("value", value, {})

    def _has_a_meaning(self, key: str, value: str) -> bool:
        """Return whether a label or an annotation describes a machine, or holds one of an add-on's constants."""
        is_constant = key.endswith(("-policy", "-type", "-mode")) and _CONSTANT.fullmatch(value)
        return bool((is_constant or _MACHINE_LABEL.fullmatch(key)) and self._well_known.fullmatch(key))

    def _new_name(self, text: str) -> str:
        """Replace a name, a label's key or value, or any other text. Well-known keys within it stay."""
        parts = self._well_known.split(text) if "/" in text else [text]
        return "".join(
            self._key(part) if index % 2 else self._pseudonyms.text(part) for index, part in enumerate(parts)
        )

    def _key(self, key: str) -> str:
        found = _KEY_WITH_A_NAME.fullmatch(key)
        return found[1] + self._pseudonyms.text(found[2]) + found[3] if found else key


def _is_of_a_device(value: Any) -> bool:
    """Return whether the value has the form of a device's attribute or capacity."""
    return isinstance(value, dict) and value.keys() <= {"string", "int", "bool", "version", "value", "requestPolicy"}


@lru_cache(maxsize=4096)
def _holds_a_name(field: str) -> bool:
    return bool(_HOLDS_A_NAME.fullmatch(field))
