"""Sorts a recording's lines into the first listing, the acts to replay, and what controllers will do anew."""

from collections import Counter
from collections.abc import Iterator

from apiserver.model import kinds
from apiserver.model.core.pod import FINISHED_PHASES, MANIFEST_REMOVED, MIRROR
from apiserver.model.input.fields import Field
from apiserver.model.kinds import Kind, Kinds, defined_kind, kind_of
from apiserver.model.objects import EMPTY, Obj, condition_of, merge_patch
from apiserver.model.requests import Request, Verb
from emulator.scenario.objects.dump.trimming import SharedParts, trim
from emulator.scenario.replay.edits import as_submitted, edit_between
from emulator.scenario.replay.files import Recording, conformed
from emulator.scenario.replay.lineage import Lineage
from emulator.scenario.replay.nodes import NodeHistory, as_registered, is_ready
from emulator.scenario.replay.pods import BY_EVICTION, RecordedPod, recorded_pod
from emulator.scenario.replay.removals import Removals
from emulator.scenario.replay.runs import RunTimes
from emulator.spec.recording import Added, Changed, Deleted, End, Gap, Line, Listed, Ran
from emulator.spec.replay import Act, CleanUp, Identity, Replay, Run, Write, identity_of
from emulator.spec.timeline import Manifest

_CONTROLLER_MANAGER = "kube-controller-manager"
_BOOKKEEPING = ("Event", "Lease", "Endpoints", "EndpointSlice", "PodMetrics", "NodeMetrics", "VolumeAttachment")
_WEBHOOKS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")  # they call into the recorded cluster
# A recording does not hold the load that these follow, so the replay repeats what they did instead of running them.
_SCALERS = ("HorizontalPodAutoscaler", "ScaledObject")
_PROPAGATION = {"orphan": "Orphan", "foregroundDeletion": "Foreground"}  # by the finalizer that shows it


class Script:
    """Reads a recording twice: for who owns whom, since a pod may be seen before its owner, and then for the acts."""

    def __init__(self, recording: Recording, served: Kinds) -> None:
        self.listing: list[tuple[Field, Obj]] = []
        self.creations: list[Manifest] = []
        self.end, self.is_complete = 0.0, False
        self.gaps: list[tuple[Field, Gap]] = []
        self.unserved: Counter[str] = Counter()  # objects, by kind
        self.scalers: set[Identity] = set()
        self._start, self._served, self._lineage = recording.start, dict(served), Lineage()
        self._nodes, self._removals = NodeHistory(), Removals(self._lineage)
        self._acts: list[Act] = []
        self._parts = SharedParts()
        self._pods: dict[str, RecordedPod] = {}  # by UID, in the order of their creation
        self._pod_objects: dict[str, Obj] = {}  # by UID, the pods that are listed, or created by an act
        self._replayed: dict[str, Obj] = {}  # by UID, the last state of each object whose changes are replayed
        self._expiries: dict[Identity, Write] = {}
        self._kinds: dict[tuple[str, str], Kind | None] = {}
        recording.follow(self._learn)
        recording.follow(self._take)

    def finish(self, known_runs: dict[str, Run]) -> Replay:
        """Give the listed and the replayed pods their runs, and return the rest. `known_runs` are by the pod's UID."""
        pods = list(self._pods.values())
        times = RunTimes(pods, self._lineage, self.end)
        for uid, obj in self._pod_objects.items():
            if run := known_runs.get(uid) or times.of(self._pods[uid]):
                obj["metadata"] = merge_patch(obj["metadata"], {"annotations": run.annotations(obj["spec"])})
        acts = [*self._acts, *self._removals.acts(pods, self._nodes.cordons)]
        return Replay(sorted(acts, key=lambda act: act.at), times.by_owner())

    def _learn(self, field: Field, line: Line) -> None:
        if isinstance(line, Listed | Changed):
            self._lineage.add(obj := line.object)
            if obj["kind"] == "CustomResourceDefinition":
                self._served.setdefault((kind := defined_kind(obj)).resource, kind)

    def _take(self, field: Field, line: Line) -> None:
        self.end = max(self.end, line.t)
        self.is_complete = isinstance(line, End)
        if isinstance(line, Listed | Changed) and line.object["kind"] == "Pod":
            trim(kinds.PODS, line.object)
        if isinstance(line, Gap):
            self.gaps.append((field, line))
        elif isinstance(line, Ran) and line.pod in self._pods:
            self._pods[line.pod].ran = line.seconds, line.exit_code
        elif isinstance(line, Listed | Changed) and line.object["kind"] in _SCALERS:
            self.scalers.add(identity_of(line.object))
        elif isinstance(line, Listed):
            self._take_listed(field, line.object)
        elif isinstance(line, Changed) and (kind := self._kind_of(line)):
            self._take_change(field, kind, line)

    def _kind_of(self, line: Changed) -> Kind | None:
        """Return the kind of the line's object, or None if changes of such objects are not replayed."""
        if (key := (line.object["apiVersion"], line.object["kind"])) not in self._kinds:
            self._kinds[key] = kind_of(*key, self._served)
        if key[1] in (*_BOOKKEEPING, *_WEBHOOKS) or key[0].startswith("schedlab/"):
            return None
        if self._kinds[key] is None and isinstance(line, Added):
            self.unserved[" ".join(key)] += 1
        return self._kinds[key]

    def _take_listed(self, field: Field, obj: Obj) -> None:
        self.listing.append((field, obj))
        if obj["kind"] in ("Pod", "Node"):
            self._parts.share(obj)
        if not (uid := obj["metadata"].get("uid")):
            return
        is_made_anew = self._lineage.is_made_anew(obj, self._served)
        if obj["kind"] == "Pod":
            self._pods[uid] = recorded_pod(obj, is_made_anew, None, self._start)
            if (obj.get("status") or EMPTY).get("phase") not in FINISHED_PHASES:
                self._pod_objects[uid] = obj
        if obj["kind"] == "Node":
            self._nodes.note_scaling(obj, is_listed=True)
        self._note("", obj, 0.0, False, is_made_anew)
        if not is_made_anew:
            self._replayed[uid] = obj

    def _take_change(self, field: Field, kind: Kind, line: Changed) -> None:
        obj, now, is_gone = line.object, line.t, isinstance(line, Deleted)
        uid, is_made_anew = obj["metadata"]["uid"], self._lineage.is_made_anew(obj, self._served)
        if kind.resource == kinds.PODS and uid not in self._pods:
            self._pods[uid] = recorded_pod(obj, is_made_anew, now, self._start)
        earlier = len(self._acts)
        if kind.resource == kinds.NODES:
            self._nodes.note_scaling(obj, is_listed=False)
        if kind.resource == kinds.NODES and is_made_anew:
            self._acts += self._nodes.cordoning(obj, now, field.place)
        self._note(field.place, obj, now, is_gone, is_made_anew)
        if is_made_anew:
            self._replayed.pop(uid, None)
        elif is_gone or "deletionTimestamp" in obj["metadata"]:
            if self._replayed.pop(uid, None):
                self._acts += self._deletion(field, kind, obj, now)
        elif old := self._replayed.get(uid):
            self._replayed[uid] = obj
            self._acts += self._edits(field, kind, old, line)
        elif _is_new_and_outside(kind, line):
            self._replayed[uid] = obj
            self._create(field, kind, obj, now)
        for act in self._acts[earlier:]:
            act.pool = act.pool or self._nodes.scaled_pool(_node_that_has(obj))

    def _note(self, place: str, obj: Obj, now: float, is_gone: bool, is_made_anew: bool) -> None:
        if obj["kind"] == "Pod":
            self._pods[obj["metadata"]["uid"]].update(obj, now, place, is_gone)
        elif obj["kind"] == "Node":
            self._nodes.note(obj, now, is_gone, is_made_anew)
        else:
            self._removals.note(obj, now, is_gone)

    def _create(self, field: Field, kind: Kind, obj: Obj, now: float) -> None:
        body = conformed(as_registered(obj) if kind.resource == kinds.NODES else as_submitted(obj), field)
        if kind.resource == kinds.PODS:
            if _was_scheduled(obj):  # the pod was first seen after a gap
                body = merge_patch(body, {"spec": {"nodeName": None}})
            self._pod_objects[obj["metadata"]["uid"]] = body
        if expiry := self._expiries.pop(identity_of(obj), None):  # the name must be free by now
            expiry.request = _request("delete", kind, obj, {"propagationPolicy": "Background"})
        request = _request("create", kind, obj, body)
        self.creations.append(Manifest(field, request))
        self._acts.append(Write(at=now, place=field.place, request=request))

    def _edits(self, field: Field, kind: Kind, old: Obj, line: Changed) -> Iterator[Act]:
        new, now = line.object, line.t
        patch = edit_between(old, new, line.by)
        if kind.resource == kinds.PODS and _resources(old) != _resources(new):
            resize = {"spec": {"containers": patch["spec"].pop("containers")}}
            yield Write(at=now, place=field.place, request=_request("patch", kind, new, resize, "resize"))
        if patch:
            yield Write(at=now, place=field.place, request=_request("patch", kind, new, patch))
        if kind.resource == kinds.NODES:
            yield from self._nodes.changes(old, new, now, field.place)

    def _deletion(self, field: Field, kind: Kind, obj: Obj, now: float) -> Iterator[Act]:
        metadata, place = obj["metadata"], field.place
        policy = next(filter(None, map(_PROPAGATION.get, metadata.get("finalizers") or ())), "Background")
        request = _request("delete", kind, obj, {"propagationPolicy": policy})
        if kind.resource == kinds.PODS:
            pod = self._pods[metadata["uid"]]
            if _is_mirror(obj):  # if its kubelet made it again, that is replayed too
                removed = {"metadata": {"annotations": {MANIFEST_REMOVED: "true"}}}
                yield Write(at=now, place=place, request=_request("patch", kind, obj, removed))
            if pod.ran:
                yield CleanUp(at=now, place=place, namespace=pod.identity.namespace, name=pod.identity.name)
            elif pod.owner or pod.disruption in ("", BY_EVICTION):  # an outside owner's new pod is replayed as well
                request.body["gracePeriodSeconds"] = pod.grace
                yield Write(at=now, place=place, request=request)
        elif kind.resource == kinds.JOBS and (condition_of(obj, "Complete") or condition_of(obj, "Failed")):
            # A finished Job was cleaned up. In the replay it may still run, so a TTL deletes it once it has finished.
            ttl = {"spec": {"ttlSecondsAfterFinished": obj["spec"].get("ttlSecondsAfterFinished") or 0}}
            self._expiries[identity_of(obj)] = Write(at=now, place=place, request=_request("patch", kind, obj, ttl))
            yield self._expiries[identity_of(obj)]
        else:
            yield Write(at=now, place=place, request=request)


def _is_new_and_outside(kind: Kind, line: Changed) -> bool:
    """Return whether the line shows the creation of an object that no controller of the replay would make."""
    if kind.resource == kinds.NODES:  # an emulated node is ready as soon as it exists
        return is_ready(line.object)
    if "pv.kubernetes.io/provisioned-by" in (line.object["metadata"].get("annotations") or EMPTY):
        return False
    is_for_stateful_set = kind.resource == kinds.VOLUME_CLAIMS and line.by == _CONTROLLER_MANAGER
    return isinstance(line, Added) and not is_for_stateful_set


def _is_mirror(obj: Obj) -> bool:
    return obj["kind"] == "Pod" and MIRROR in (obj["metadata"].get("annotations") or EMPTY)


def _node_that_has(obj: Obj) -> str:
    """Return the name of the node with which the object comes and goes, or empty if there is none."""
    if _is_mirror(obj):
        return str(obj["spec"].get("nodeName", ""))
    return str(obj["metadata"]["name"]) if obj["kind"] in ("Node", "CSINode") else ""


def _was_scheduled(pod: Obj) -> bool:
    return not _is_mirror(pod) and condition_of(pod, "PodScheduled") is not None


def _resources(pod: Obj) -> list[Obj | None]:
    return [container.get("resources") for container in pod["spec"]["containers"]]


def _request(verb: Verb, kind: Kind, obj: Obj, body: Obj, subresource: str = "") -> Request:
    namespace = obj["metadata"].get("namespace", "default") if kind.namespaced else ""
    name, version = "" if verb == "create" else obj["metadata"]["name"], obj["apiVersion"].rpartition("/")[2]
    return Request(verb, kind.resource, namespace, name, body, subresource, version=version)
