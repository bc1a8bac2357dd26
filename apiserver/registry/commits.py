"""Bindings, plain and checked."""

from typing import NamedTuple

from apiserver.model.errors import bad_request, conflict, invalid
from apiserver.model.fit import misfit
from apiserver.model.kinds import OFFERS, PODS
from apiserver.model.objects import EMPTY, Obj, conditions_with
from apiserver.model.offer import Room, is_granted
from apiserver.model.pod import Pod
from apiserver.model.quantity import Resources, add_resources
from apiserver.model.requests import Request
from apiserver.model.transaction import Placement, Transaction, Verdict
from apiserver.registry.head import Head


class Commit(NamedTuple):
    """A transaction and what came of it, for whoever counts conflicts."""

    time: float
    transaction: Transaction
    verdicts: list[Verdict]


def commit(head: Head, transaction: Transaction, resent: bool = False) -> Commit | None:
    """None if an earlier copy of the transaction has landed."""
    placements = [placement for group in transaction.groups for placement in group]
    if resent and placements and all(_has_landed(head, placement) for placement in placements):
        return None
    offer = head.tables[OFFERS].get(transaction.offer)
    if transaction.offer and not (offer and is_granted(offer)):
        return Commit(head.clock.now(), transaction, [Verdict.OFFER_EXPIRED] * len(placements))
    judge = _Judge(head, transaction, Room(offer) if offer else None)
    verdicts = [verdict for group in transaction.groups for verdict in judge.settle(group)]
    if offer:
        head.remove(OFFERS, transaction.offer, {**offer, "status": {"podsVersion": head.pods_version}})
    return Commit(head.clock.now(), transaction, verdicts)


def plain_binding(head: Head, request: Request) -> Commit:
    """The `binding` subresource. It does not look at the node, nor even whether there is one."""
    raw = head.get(PODS, request.namespace, request.name)
    metadata = request.body.get("metadata") or EMPTY
    if metadata.get("name", request.name) != request.name:
        raise bad_request("name in URL does not match name in Binding object")
    node = (request.body.get("target") or EMPTY).get("name")
    if not node or not isinstance(node, str):
        raise invalid("Binding", request.name, "target.name", "Required value")
    placement = Placement(request.namespace, request.name, metadata.get("uid") or "", node)
    transaction = Transaction(raw["spec"]["schedulerName"], [[placement]])
    return Commit(head.clock.now(), transaction, _Judge(head, transaction, None).settle([placement]))


def binding_refusal(head: Head, request: Request) -> Exception:
    pod = head.ledger.pods[f"{request.namespace}/{request.name}"]
    if pod.terminating:
        cause = f"pod {pod.name} is being deleted, cannot be assigned to a host"
    elif pod.node:
        cause = f'pod {pod.name} is already assigned to node "{pod.node}"'
    elif pod.shape.gated:
        cause = f"pod {pod.name} has non-empty .spec.schedulingGates"
    else:
        cause = f"Precondition failed: UID in object meta: {pod.uid}"
    return conflict("pods/binding", pod.name, cause)


def _pod_for(head: Head, placement: Placement) -> Pod | None:
    pod = head.ledger.pods.get(f"{placement.namespace}/{placement.name}")
    return pod if pod and placement.uid in ("", pod.uid) else None


def _has_landed(head: Head, placement: Placement) -> bool:
    pod = _pod_for(head, placement)
    return pod is not None and pod.node == placement.node


class _Judge:
    """Checks one transaction, group by group, and binds the groups that pass."""

    def __init__(self, head: Head, transaction: Transaction, room: Room | None):
        self._head, self._transaction, self._room = head, transaction, room
        self._taken: dict[str, Resources] = {}  # from the offer

    def settle(self, group: list[Placement]) -> list[Verdict]:
        verdicts = []
        passed: dict[str, tuple[Pod, str]] = {}
        for placement in group:
            pod = _pod_for(self._head, placement)
            if pod is None or pod.terminating or pod.shape.gated:
                verdict = Verdict.POD_GONE
            elif pod.node or pod.uid in passed:
                verdict = Verdict.ALREADY_BOUND
            elif (verdict := self._check(pod, placement.node)) is Verdict.BOUND:
                passed[pod.uid] = pod, placement.node
                if len(group) > 1:  # later members must fit beside this one
                    self._head.ledger.loads[placement.node].add(pod)
                self._take(pod, placement.node, 1)
            verdicts.append(verdict)
        if len(group) > 1:
            for pod, node in passed.values():
                self._head.ledger.loads[node].remove(pod)
        if len(passed) < len(group):
            for pod, node in passed.values():
                self._take(pod, node, -1)
            return [Verdict.VOIDED if verdict is Verdict.BOUND else verdict for verdict in verdicts]
        for pod, node in passed.values():
            self._head.put(PODS, pod.key, self._bound(pod.raw, node), self._transaction.replica)
        return verdicts

    def _check(self, pod: Pod, node_name: str) -> Verdict:
        transaction, ledger = self._transaction, self._head.ledger
        if self._room is not None:
            taken = self._taken.get(node_name, EMPTY)
            for name, amount in pod.shape.requests.items():
                if taken.get(name, 0) + amount > self._room.amount(node_name, name):
                    return Verdict.NO_FIT
        if transaction.check == "none":
            return Verdict.BOUND
        node = ledger.nodes.get(node_name)
        if node is None or misfit(pod, node, ledger.loads[node_name]):
            return Verdict.NO_FIT
        if transaction.check == "coarse" and ledger.placed_since(
            node_name, transaction.view_version, transaction.replica
        ):
            return Verdict.NODE_CHANGED
        return Verdict.BOUND

    def _take(self, pod: Pod, node: str, times: int) -> None:
        if self._room is not None:
            add_resources(self._taken.setdefault(node, {}), pod.shape.requests, times)

    def _bound(self, raw: Obj, node: str) -> Obj:
        now = self._head.clock.timestamp()
        scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": now}
        status = {**raw["status"], "conditions": conditions_with(raw, scheduled)}
        status.pop("nominatedNodeName", None)
        return {**raw, "spec": {**raw["spec"], "nodeName": node}, "status": status}
