"""The ControllerRevisions of a LeaderWorkerSet, from which a leader of an older revision gets its workers."""

from contextlib import suppress

from msgspec import ValidationError, convert, to_builtins

from apiserver.model.objects import EMPTY, Obj
from emulator.addons.base.fields import MALFORMED, labels_of
from emulator.addons.base.operator import child_of
from emulator.addons.base.pod_groups import total_requests
from emulator.addons.lws import api
from emulator.addons.lws.api import Revised
from emulator.controllers.workloads.templates import canonical_form, template_hash
from emulator.saving.redaction import Redactor


def by_key(stored: list[Obj]) -> dict[str, Revised]:
    """Parse revisions. One that cannot be read is left out."""
    found = {}
    for each in stored:
        data = each.get("data")
        with suppress(ValidationError, *MALFORMED):  # the API server does not check a revision's data
            revised = convert((data if isinstance(data, dict) else EMPTY).get("spec"), Revised)
            total_requests((one, 1) for one in (revised.group.leader_template, revised.group.worker_template) if one)
            found[key_of_revision(each)] = revised
    return found


def key_of_revision(obj: Obj) -> str:
    return str(labels_of(obj).get(api.REVISION, ""))


def is_same(first: Revised, second: Revised) -> bool:
    return canonical_form(_data(first)) == canonical_form(_data(second))


def key_for(revised: Revised, known: dict[str, Revised]) -> str:
    """Return the key of an equal revision, or else a new key."""
    if key := next((key for key, each in known.items() if is_same(each, revised)), None):
        return key
    redacted = Redactor(numbered=False).redacted(_data(revised))  # so that a saved scenario gives the same names
    return next(key for count in range(len(known) + 1) if (key := template_hash(redacted, count)) not in known)


def revision_of(lws: Obj, revised: Revised, key: str, stored: list[Obj]) -> Obj:
    name, number = lws["metadata"]["name"], max((each.get("revision") or 0 for each in stored), default=0) + 1
    metadata = child_of(lws, f"{name}-{key}-{number}", {}, {api.NAME: name, api.REVISION: key})["metadata"]
    return {"metadata": metadata, "data": {"spec": _data(revised)}, "revision": number}


def _data(revised: Revised) -> Obj:
    data: Obj = to_builtins(Revised(group=revised.group, network_config=revised.network_config))
    data["leaderWorkerTemplate"] = {key: value for key, value in data["leaderWorkerTemplate"].items() if value}
    return data
