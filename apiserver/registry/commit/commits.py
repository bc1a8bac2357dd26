"""Binds pods to nodes: one by one through the `binding` subresource, or many in a checked transaction."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from apiserver.model.apis.offer import Room, is_granted
from apiserver.model.cluster_settings import checks_bindings
from apiserver.model.core.fit import misfit, taken_device
from apiserver.model.core.gpu_allocation import annotated, demand, holding, shares_on
from apiserver.model.core.gpus.values import GPU_DEVICES, parse_shares
from apiserver.model.core.pod import Pod
from apiserver.model.errors import bad_request, conflict, invalid
from apiserver.model.kinds import CLUSTER_SETTINGS, OFFERS, PODS
from apiserver.model.objects import EMPTY, Obj, conditions_with, reusing_last
from apiserver.model.requests import Request
from apiserver.model.transaction import Placement, Transaction, Verdict, fell_back_to
from apiserver.model.values.quantity import Resources, add_resources
from apiserver.registry.commit.claims import GroupClaims
from apiserver.registry.commit.kept_offers import close_offer, kept_offers_beside
from apiserver.registry.commit.victims import preempt, victims_for
from apiserver.registry.state.head import Head, no_space


class Commit(Struct, frozen=True, gc=False):
    """A transaction and its verdicts, from which observers count conflicts."""

    time: float
    transaction: Transaction  # where a fallback was used, it stands in place of the first choice
    verdicts: list[Verdict]
    fell_back: Collection[int] = ()  # the indexes of the placements that landed on a fallback
    devices: Mapping[str, str] = EMPTY  # by the key of a pod that did not fit: the device that was taken

    def answers(self) -> Sequence[str]:
        """Return the reply to the scheduler: a verdict for each placement."""
        if not self.fell_back:
            return self.verdicts
        placed = enumerate(zip(_placements(self.transaction), self.verdicts, strict=True))
        return [fell_back_to(each.node) if number in self.fell_back else verdict for number, (each, verdict) in placed]


def commit(head: Head, transaction: Transaction, resent: bool = False, refused: Collection[str] = ()) -> Commit | None:
    """Check a transaction and bind the groups that pass. `refused` has the keys of the pods that webhooks refused.

    Return None if an earlier copy of the transaction has landed, whole or in part.
    """
    if resent and any(answer != Verdict.VOIDED for answer in earlier_answers(head, transaction)):
        return None
    if head.full:  # this is checked first, because a commit must not fail half way
        raise no_space(head.full)
    offer = head.tables[OFFERS].get(transaction.offer) if transaction.offer else None
    if transaction.offer and not (offer and is_granted(offer)):
        return Commit(head.clock.now(), transaction, [Verdict.OFFER_EXPIRED] * len(_placements(transaction)))
    binder = _Binder(
        head, transaction, [Room(each) for each in (offer, *kept_offers_beside(head, offer))] if offer else None
    )
    verdicts: list[Verdict] = []
    for group in transaction.groups:
        if refused and any(denials := [f"{each.namespace}/{each.name}" in refused for each in group]):
            verdicts += [Verdict.REFUSED if denied else Verdict.VOIDED for denied in denials]
        else:
            verdicts += binder.bind_group(group)
    if offer:
        close_offer(head, offer, transaction)
    if not binder.moved:
        return Commit(head.clock.now(), transaction, verdicts, (), binder.devices)
    groups = [[binder.moved.get(id(each), each) for each in group] for group in transaction.groups]
    fell_back = {number for number, each in enumerate(_placements(transaction)) if id(each) in binder.moved}
    return Commit(head.clock.now(), replace(transaction, groups=groups), verdicts, fell_back, binder.devices)


def earlier_answers(head: Head, transaction: Transaction) -> list[str]:
    """Rebuild the reply to an earlier copy of the transaction, as far as the pods' nodes show it."""
    answers: list[str] = []
    for group in transaction.groups:
        nodes = [pod.node if (pod := _pod_for(head, placement)) else "" for placement in group]
        landed = all(node in placement.nodes() for placement, node in zip(group, nodes, strict=True))
        for placement, node in zip(group, nodes, strict=True):
            bound = Verdict.BOUND if node == placement.node else fell_back_to(node)
            answers.append(bound if landed else Verdict.VOIDED)
    return answers


def plain_binding(head: Head, request: Request) -> Commit:
    """Serve the `binding` subresource. The pod must fit the node only if the ClusterSettings say so."""
    raw = head.get(PODS, request.namespace, request.name)
    metadata = request.body.get("metadata") or EMPTY
    if metadata.get("name", request.name) != request.name:
        raise bad_request("name in URL does not match name in Binding object")
    node = (request.body.get("target") or EMPTY).get("name")
    if not node or not isinstance(node, str):
        raise invalid("Binding", request.name, "target.name", "Required value")
    placement = Placement(
        request.namespace, request.name, metadata.get("uid") or "", node, gpus=_named_in(head, request)
    )
    checked = checks_bindings(head.tables[CLUSTER_SETTINGS])
    transaction = Transaction(raw["spec"]["schedulerName"], [[placement]], "fine" if checked else "none")
    binder = _Binder(head, transaction, None)
    return Commit(head.clock.now(), transaction, binder.bind_group([placement]), (), binder.devices)


def binding_refusal(head: Head, request: Request, device: str = "") -> Exception:
    pod = head.usage.pods[f"{request.namespace}/{request.name}"]
    if pod.terminating:
        cause = f"pod {pod.name} is being deleted, cannot be assigned to a host"
    elif pod.node:
        cause = f'pod {pod.name} is already assigned to node "{pod.node}"'
    elif pod.shape.gated:
        cause = f"pod {pod.name} has non-empty .spec.schedulingGates"
    elif (request.body.get("metadata") or EMPTY).get("uid") not in (None, "", pod.uid):
        cause = f"Precondition failed: UID in object meta: {pod.uid}"
    elif node := head.usage.nodes.get(request.body["target"]["name"]):
        rejection = misfit(
            _on_devices(head, pod, node.name, _named_in(head, request)), node, head.usage.loads[node.name]
        )
        cause = f'pod {pod.name} does not fit node "{node.name}"' + (f": {rejection.message}" if rejection else "")
        if device and not rejection:
            cause += f": device {device} is allocated to another claim"
    else:
        cause = f'node "{request.body["target"]["name"]}" not found'
    return conflict("pods/binding", pod.name, cause)


def _named_in(head: Head, binding: Request) -> tuple[int, ...]:
    """Return the devices that a Binding's annotation names."""
    wanted = head.usage.pods[f"{binding.namespace}/{binding.name}"].shape.gpu
    annotations = (binding.body.get("metadata") or EMPTY).get("annotations")
    if not (wanted and isinstance(annotations, dict) and GPU_DEVICES in annotations):
        return ()
    return tuple(device for device, _ in parse_shares(str(annotations[GPU_DEVICES]), wanted))


def _on_devices(head: Head, pod: Pod, node_name: str, devices: Sequence[int]) -> Pod:
    """Return the pod as it would be bound: with the devices that its scheduler chose, or else with some that fit."""
    node = head.usage.nodes.get(node_name)
    if not (pod.shape.gpu and node and node.gpus):
        return pod
    chosen = replace(pod, node=node_name, gpus=shares_on(pod.shape.gpu, node.gpus, devices))
    return holding(pod, head.usage.shares_for(chosen, node_name))


def _pod_for(head: Head, placement: Placement) -> Pod | None:
    pod = head.usage.pods.get(f"{placement.namespace}/{placement.name}")
    return pod if pod and placement.uid in ("", pod.uid) else None


def _placements(transaction: Transaction) -> list[Placement]:
    return [placement for group in transaction.groups for placement in group]


class _Binder:
    """Checks one transaction, group by group, and binds the groups that pass."""

    def __init__(self, head: Head, transaction: Transaction, rooms: list[Room] | None):
        self.moved: dict[int, Placement] = {}  # by the identity of a placement that landed on a fallback
        self.devices: dict[str, str] = {}
        self._head, self._transaction, self._rooms = head, transaction, rooms
        self._taken: dict[str, Resources] = {}  # by node: what the transaction has taken from the offer

    def bind_group(self, group: list[Placement]) -> list[Verdict]:
        """Bind all of a group's pods or none. While the group is checked, the nodes' loads include its pods."""
        if len(group) == 1 and not (group[0].victims or group[0].fallbacks or self._rooms):
            return [self._bind_single(group[0])]
        loads, verdicts = self._head.usage.loads, []
        passed: dict[str, tuple[Pod, Placement, Placement]] = {}  # as proposed, and as it would land
        victims: dict[str, Pod] = {}
        claims = None
        for placement in group:
            pod = _pod_for(self._head, placement)
            if pod is None or pod.terminating or pod.shape.gated:
                verdict = Verdict.POD_GONE
            elif pod.node or pod.uid in passed:
                verdict = Verdict.ALREADY_BOUND
            else:
                verdict, pod, landing = self._find_room(pod, placement, victims)
                if verdict is Verdict.BOUND and "resourceClaims" in pod.shape.spec:
                    verdict = self._check_claims(pod, landing, claims := claims or self._new_claims())
                if verdict is Verdict.BOUND:
                    passed[pod.uid] = pod, placement, landing
                    if len(group) > 1:
                        loads[landing.node].add(pod)
                    self._take(pod, landing.node, 1)
            verdicts.append(verdict)
        for victim in victims.values():
            loads[victim.node].add(victim)
        if len(group) > 1:
            for pod, _, landing in passed.values():
                loads[landing.node].remove(pod)
        if len(passed) < len(group):
            for pod, _, landing in passed.values():
                self._take(pod, landing.node, -1)
            return [Verdict.VOIDED if verdict is Verdict.BOUND else verdict for verdict in verdicts]
        for victim in victims.values():
            preempt(self._head, victim, self._transaction.replica)
        if claims:
            claims.write()
        for pod, placement, landing in passed.values():
            if landing is not placement:
                self.moved[id(placement)] = landing
            self._bind(pod, landing.node)
        return verdicts

    def _bind_single(self, placement: Placement) -> Verdict:
        """Check and bind a group of one pod with no victims, fallbacks or offer, which needs no rollback."""
        pod = _pod_for(self._head, placement)
        if pod is None or pod.terminating or pod.shape.gated:
            return Verdict.POD_GONE
        if pod.shape.gpu:
            pod = _on_devices(self._head, pod, placement.node, placement.gpus)
        verdict = Verdict.ALREADY_BOUND if pod.node else self._check(pod, placement.node)
        if "resourceClaims" in pod.shape.spec and verdict is Verdict.BOUND:
            verdict = self._check_claims(pod, placement, claims := self._new_claims())
            if verdict is Verdict.BOUND:
                claims.write()
        if verdict is Verdict.BOUND:
            self._bind(pod, placement.node)
        return verdict

    def _new_claims(self) -> GroupClaims:
        return GroupClaims(self._head, exclusive=self._transaction.check != "none" or self._rooms is not None)

    def _check_claims(self, pod: Pod, placement: Placement, claims: GroupClaims) -> Verdict:
        if (refusal := claims.add(pod, placement)) is None:
            return Verdict.BOUND
        self.devices[pod.key] = refusal.device
        return Verdict.NO_FIT

    def _find_room(self, pod: Pod, placement: Placement, victims: dict[str, Pod]) -> tuple[Verdict, Pod, Placement]:
        """Return the verdict, and the pod with its devices and its placement as they would land."""
        usage = self._head.usage
        to_preempt = victims_for(usage, pod, placement, victims) if placement.victims else ()
        for victim in to_preempt:
            usage.loads[victim.node].remove(victim)
        # The devices that victims leave free are known only now.
        landed = _on_devices(self._head, pod, placement.node, () if to_preempt else placement.gpus)
        verdict = self._check(landed, placement.node)
        for victim in to_preempt:
            if verdict is Verdict.BOUND:
                victims[victim.uid] = victim
            else:
                usage.loads[victim.node].add(victim)
        for fallback in () if verdict is Verdict.BOUND or placement.claims else placement.fallbacks:
            moved = _on_devices(self._head, pod, fallback.node, ())
            if self._check(moved, fallback.node, is_fallback=True) is Verdict.BOUND:
                landing = replace(placement, node=fallback.node, score_loss=fallback.score_loss, gpus=())
                return Verdict.BOUND, moved, landing
        return verdict, landed, placement

    def _check(self, pod: Pod, node_name: str, is_fallback: bool = False) -> Verdict:
        transaction, usage = self._transaction, self._head.usage
        if self._rooms is not None:
            taken = self._taken.get(node_name, EMPTY)
            for name, amount in demand(pod).items():
                if taken.get(name, 0) + amount > sum(room.amount(node_name, name) for room in self._rooms):
                    return Verdict.NO_FIT
        if transaction.check == "none":
            return Verdict.BOUND
        node = usage.nodes.get(node_name)
        if node is None:
            return Verdict.NO_FIT
        if rejection := misfit(pod, node, usage.loads[node_name]):
            if pod.gpus and not is_fallback:
                self.devices[pod.key] = taken_device(rejection.message)
            return Verdict.NO_FIT
        if transaction.check == "coarse" and usage.placed_since(
            node_name, transaction.seen(node_name), transaction.replica
        ):
            return Verdict.NODE_CHANGED
        return Verdict.BOUND

    def _take(self, pod: Pod, node: str, times: int) -> None:
        if self._rooms is not None:
            add_resources(self._taken.setdefault(node, {}), demand(pod), times)

    def _bind(self, pod: Pod, node: str) -> None:
        bound = (annotated(pod.raw, pod.gpus) if pod.shape.gpu else pod.raw).copy()
        bound["spec"] = spec = bound["spec"].copy()
        spec["nodeName"], bound["status"] = node, _scheduled(bound["status"], self._head.clock.timestamp())
        self._head.put(PODS, pod.key, bound, self._transaction.replica)


@reusing_last
def _scheduled(status: Obj, now: str) -> Obj:
    condition = {"type": "PodScheduled", "status": "True", "lastTransitionTime": now}
    status = {**status, "conditions": conditions_with({"status": status}, condition)}
    status.pop("nominatedNodeName", None)
    return status
