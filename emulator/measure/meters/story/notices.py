"""notices.csv: what else befell pods, their owners and nodes, with exact times."""

from contextlib import suppress

from apiserver.model.change import Change
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.node_fault import NODE_DOWN, fault_of
from apiserver.model.kinds import EVENTS, NODES
from apiserver.model.objects import EMPTY, Obj, condition_of, object_key
from apiserver.model.samples import QuotaRefusal, Sample
from apiserver.model.transaction import Verdict
from apiserver.model.use import Provisioning
from apiserver.registry.commit.commits import Commit
from emulator.measure.meter import Meter, PodLife, Shared, rounded
from emulator.measure.meters.conflicts import ConflictMeter
from emulator.measure.meters.pods import PodMeter
from emulator.measure.output.spool import spooled_table
from emulator.spec.plan import Plan

# The other tables say what Events with these reasons do.
ROUTINE_REASONS = frozenset(
    {"Scheduled", "SuccessfulCreate", "SuccessfulDelete", "Killing", "Completed", "NodeReady", "Pulled", "Created"}
)
ROOM_TAKEN = "RoomTaken"  # a pod was bound to the node of a victim whose preemptor is not known
LAUNCHED = "Launched"  # an autoscaler asked the cloud for a machine, which has since become this node
_PREEMPTED_BY = "Preempted by pod "


class NoticeLog(Meter):
    """Writes notices.csv. An add-on's meter may add to it with `add`."""

    only_writes_files = True
    watches = (EVENTS, NODES)
    samples = (Provisioning, QuotaRefusal)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._lives, self._by_uid = shared.lives, shared.meter(PodMeter).unfinished
        shared.meter(ConflictMeter).on_unmeasured = self._conflict
        self._preemptors: dict[str, tuple[str, str]] = {}  # by a victim's UID: the pod and the replica of a commit
        self._victims: dict[str, list[str]] = {}  # by node: the pods whose preemptors are not known
        self._node_states: dict[str, dict[str, str]] = {}
        self._launching: dict[str, Provisioning] = {}  # by node
        self._rows = spooled_table("notices")

    def add(self, now: float, kind: str, name: str, reason: str, message: str, by: str = "", other: str = "") -> None:
        """Note something about the object `name`, given as `namespace/name`. `other` is a pod that had a part in it."""
        self._rows.add((rounded(now), kind, name, reason, by, other, message))

    def created(self, life: PodLife, now: float) -> None:
        if life.pod.shape.gated:
            self.add(now, "Pod", life.pod.key, "SchedulingGated", gates_of(life.pod.raw))

    def committed(self, commit: Commit) -> None:
        placements = (placement for group in commit.transaction.groups for placement in group)
        for placement, verdict in zip(placements, commit.verdicts, strict=True):
            for _, uid in placement.victims:
                if verdict is Verdict.BOUND and uid in self._by_uid:
                    self._preemptors[uid] = f"{placement.namespace}/{placement.name}", commit.transaction.replica

    def bound(self, life: PodLife, now: float) -> None:
        for victim in self._victims.pop(life.pod.node, ()):
            self.add(now, "Pod", victim, ROOM_TAKEN, "", other=life.pod.key)

    def terminating(self, life: PodLife, now: float) -> None:
        self._left(life.pod, now)

    def ended(self, life: PodLife, now: float) -> None:
        if life.deleted is None or life.deleted == now:
            self._left(life.pod, now)
        self._preemptors.pop(life.pod.uid, None)

    def changed(self, change: Change) -> None:
        if change.resource == NODES:
            self._node_changed(change)
        elif change.type != "DELETED" and change.object.get("reason") not in ROUTINE_REASONS:
            self._event(change.object, change.time)

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, QuotaRefusal):
            self.add(sample.time, sample.kind, sample.key, "FailedCreate", sample.message, sample.source)
        elif isinstance(sample, Provisioning):
            earlier = self._launching.pop(sample.node, None)
            is_cancelled = (earlier and earlier.start == sample.start) or sample.node in self._node_states
            if not is_cancelled:
                self._launching[sample.node] = sample

    def files(self, end: float) -> dict[str, bytes]:
        return {"notices.csv": self._rows.contents()}

    def _conflict(self, now: float, kind: str, pod: str, winner: str, rival: str) -> None:
        self.add(now, "Pod", pod, kind, "", winner, rival)

    def _left(self, pod: Pod, now: float) -> None:
        if pod.phase == "Succeeded" and not pod.terminating:
            return
        reason, message = why_ended(pod.raw)
        if reason == "Preempted" and pod.uid in self._preemptors:
            preemptor, replica = self._preemptors[pod.uid]
            self.add(now, "Pod", pod.key, reason, message, replica, preemptor)
        elif reason:
            self.add(now, "Pod", pod.key, reason, message)
            if reason in ("PreemptionByScheduler", "Preempting"):
                self._victims.setdefault(pod.node, []).append(pod.key)

    def _event(self, event: Obj, now: float) -> None:
        kind, name, reason, message, source = read_event(event)
        other = ""
        if reason == "FailedScheduling" and (life := self._lives.get(name)):
            told = (condition_of(life.pod.raw, "PodScheduled") or EMPTY).get("message") or ""
            if told.startswith(message.removesuffix(" ...")):
                return
        elif (found := preemptor_in(message)) and (life := self._by_uid.get(found[0])):
            other = life.pod.key
            with suppress(ValueError):
                self._victims.get(found[1], []).remove(name)
        self.add(now, kind, name, reason, message, source, other)

    def _node_changed(self, change: Change) -> None:
        before, state = self._node_states.get(change.key), _state_of(change.object)
        if change.type == "DELETED":
            self._node_states.pop(change.key, None)
            self._victims.pop(change.key, None)
            reasons = ["Removed"]
        else:
            self._node_states[change.key] = state
            reasons = [each for part, each in state.items() if each != before[part]] if before else ["Added"]
        # A Node that comes before the machine could have is someone else's, and has taken the machine's name.
        if (launch := self._launching.pop(change.key, None)) and launch.until <= change.time:
            self.add(launch.start, "Node", change.key, LAUNCHED, launch.scale_up)
        for reason in reasons:
            self.add(change.time, "Node", change.key, reason, "")


def _state_of(node: Obj) -> dict[str, str]:
    """Return a node's state, as the reason of the notice with which each part of it would begin."""
    is_ready, outage = (condition_of(node, "Ready") or EMPTY).get("status") == "True", None
    with suppress(ValueError):  # the kubelet ignores a fault that it cannot read
        outage = fault_of(node).outage
    return {
        "outage": "Down" if outage == NODE_DOWN else "Silent" if outage else "Up",
        "ready": "Ready" if is_ready else "NotReady",
        "cordon": "Cordoned" if (node.get("spec") or EMPTY).get("unschedulable") else "Uncordoned",
    }


def read_event(event: Obj) -> tuple[str, str, str, str, str]:
    """Return the kind and the key of an Event's object, and the Event's reason, message and source."""
    about = event.get("involvedObject") or EMPTY
    kind, name = about.get("kind") or "", about.get("name") or ""
    source = (event.get("source") or EMPTY).get("component") or event.get("reportingComponent") or ""
    key = name if kind == "Node" else object_key(about.get("namespace") or "", name)
    return kind, key, event.get("reason") or "", event.get("message") or "", source


def preemptor_in(message: str) -> tuple[str, str] | None:
    """Return the preemptor's UID and the node, if the message is that of kube-scheduler's Event about a victim."""
    uid, found, node = message.removeprefix(_PREEMPTED_BY).partition(" on node ")
    return (uid, node) if found and message.startswith(_PREEMPTED_BY) else None


def why_ended(pod: Obj) -> tuple[str, str]:
    """Return the reason and the message with which a pod was ended. A plain deletion or exit has neither."""
    status = pod.get("status") or EMPTY
    told = status if status.get("reason") else condition_of(pod, "DisruptionTarget") or EMPTY
    return told.get("reason") or "", told.get("message") or ""


def gates_of(pod: Obj) -> str:
    return ", ".join(gate.get("name", "") for gate in pod["spec"].get("schedulingGates") or ())
