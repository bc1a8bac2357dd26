"""The ControllerRevisions of DaemonSets and StatefulSets, which record each template that an object has had."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import CONTROLLER_REVISIONS
from apiserver.model.objects import EMPTY, Obj, controller_of, controller_reference, object_key
from apiserver.model.values.selectors import label_selector, matches
from emulator.controllers.base.ownership import adoption
from emulator.controllers.base.reconciler import Reconciler
from emulator.controllers.workloads.templates import canonical_form, template_hash, template_labels
from emulator.saving.redaction import Redactor

REVISION_HASH = "controller-revision-hash"

_CHANGE_CAUSE = "kubernetes.io/change-cause"


class Revision(NamedTuple):
    """A parsed ControllerRevision."""

    name: str
    hash: str
    number: int
    template: Obj
    raw: Obj


class History:
    """Creates, adopts and trims the ControllerRevisions of one kind's objects."""

    def __init__(self, controller: Reconciler, kind: str) -> None:
        self._controller, self._kind = controller, kind
        self._stored = controller.caches.watch(CONTROLLER_REVISIONS, self._changed)
        self._owned: dict[str, dict[str, Obj]] = defaultdict(dict)  # by the controller's UID, or else the namespace

    async def update(self, owner: Obj, pods: Collection[Pod]) -> list[Revision]:
        """Record the owner's current template. Return the revisions oldest first, with the current one last."""
        known = sorted(filter(None, map(_parse, await self._claim(owner))), key=lambda each: each.number)
        template, number = canonical_form(owner["spec"]["template"]), known[-1].number + 1 if known else 1
        current = next((each for each in reversed(known) if canonical_form(each.template) == template), None)
        if current is None:
            return [*known, await self._create(owner, number, () if known else pods)]
        if current is not known[-1]:
            await self._controller.change(
                owner, requests.patch(CONTROLLER_REVISIONS, current.raw, {"revision": number})
            )
        return [*(each for each in known if each is not current), current]

    async def trim(self, owner: Obj, revisions: list[Revision], in_use: Callable[[Revision], bool]) -> None:
        """Delete the oldest unused revisions beyond `revisionHistoryLimit`."""
        idle = [each for each in revisions[:-1] if not in_use(each)]
        excess = idle[: max(0, len(idle) - owner["spec"].get("revisionHistoryLimit", 10))]
        await self._controller.change(owner, *(requests.delete(CONTROLLER_REVISIONS, each.raw) for each in excess))

    async def _claim(self, owner: Obj) -> list[Obj]:
        metadata, selector = owner["metadata"], label_selector(owner["spec"]["selector"])
        owned, orphans = (list(self._owned.get(key, {}).values()) for key in (metadata["uid"], metadata["namespace"]))
        found = [each for each in orphans if matches(selector, each["metadata"].get("labels") or EMPTY)]
        await self._controller.change(owner, *(adoption(CONTROLLER_REVISIONS, each, owner) for each in found))
        return owned + found

    async def _create(self, owner: Obj, number: int, inherited: Collection[Pod]) -> Revision:
        metadata, template = owner["metadata"], owner["spec"]["template"]
        redacted = Redactor(numbered=False).redacted(template)  # so that a saved scenario gives the same names
        hash_, collisions = _inherited_hash(owner, inherited) or template_hash(redacted), 0
        while object_key(metadata["namespace"], name := f"{metadata['name'][:242]}-{hash_}") in self._stored:
            hash_ = template_hash(redacted, collisions := collisions + 1)
        cause = {key: value for key, value in (metadata.get("annotations") or EMPTY).items() if key == _CHANGE_CAUSE}
        revision = {
            "metadata": {
                "name": name,
                "namespace": metadata["namespace"],
                "labels": {**template_labels(owner), REVISION_HASH: hash_},
                "annotations": cause,
                "ownerReferences": [controller_reference(owner)],
            },
            "data": {"spec": {"template": template | {"$patch": "replace"}}},  # `kubectl rollout undo` sends this
            "revision": number,
        }
        (reply,) = await self._controller.write(owner, requests.create(CONTROLLER_REVISIONS, revision))
        return Revision(name, hash_, number, template, reply.result())

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        for revision in filter(None, (old, new)):
            metadata, owner = revision["metadata"], controller_of(revision)
            if owner and owner["kind"] != self._kind:
                continue
            siblings = self._owned[index := owner["uid"] if owner else metadata["namespace"]]
            if revision is new:
                siblings[metadata["name"]] = new
            elif siblings.pop(metadata["name"], None) and not siblings:
                del self._owned[index]


def _parse(raw: Obj) -> Revision | None:
    name, data = raw["metadata"]["name"], raw.get("data")
    spec = data.get("spec") if isinstance(data, dict) else None
    if not isinstance(spec, dict) or not isinstance(spec.get("template"), dict):
        return None
    template = {key: value for key, value in spec["template"].items() if key != "$patch"}
    return Revision(name, name.rpartition("-")[2], raw.get("revision") or 0, template, raw)


def _inherited_hash(owner: Obj, pods: Collection[Pod]) -> str:
    """Return the hash of pods that predate every revision. They come from a dump, and must not be rolled."""
    if not pods:
        return ""
    newest = max(pods, key=lambda pod: pod.raw["metadata"]["creationTimestamp"])
    label: str = (owner.get("status") or EMPTY).get("updateRevision") or newest.labels.get(REVISION_HASH, "")
    return label.rpartition("-")[2]
