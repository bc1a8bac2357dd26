"""Calls the webhooks on `pods/binding` for a commit. They are shown each placement as a Binding."""

from collections.abc import Callable

from msgspec.structs import replace

from apiserver.model import requests
from apiserver.model.errors import ApiError
from apiserver.model.kinds import PODS
from apiserver.model.requests import Reply, Request
from apiserver.model.transaction import Placement, Transaction, Verdict, fell_back_to
from apiserver.registry.state.head import Head
from apiserver.registry.write.reviews import Review


class CommitReview:
    """The review of one transaction. After `run`, `transaction` holds the placements as the webhooks left them."""

    def __init__(self, transaction: Transaction, review_of: Callable[[Request], Review]) -> None:
        self.transaction, self._proposed, self._review_of = transaction, transaction, review_of
        self.refused: dict[str, str] = {}  # the webhook's message, by the pod's key

    async def run(self) -> None:
        groups = [[await self._reviewed(each) for each in group] for group in self._proposed.groups]
        self.transaction = replace(self._proposed, groups=groups)

    def events(self, head: Head) -> list[Request]:
        """Return the Events that kube-scheduler would report for the refused Bindings."""
        now = head.clock.timestamp()
        return [
            requests.event(pod.raw, "Warning", "FailedScheduling", f"Binding rejected: {why}", pod.shape.scheduler, now)
            for key, why in self.refused.items()
            if (pod := head.usage.pods.get(key))
        ]

    def reply(self, reply: Reply) -> Reply:
        """Return the commit's reply, with each placement that a webhook moved reported as landing on a fallback."""
        if not reply.ok:
            return reply
        asked, final = (
            [each.node for group in transaction.groups for each in group]
            for transaction in (self._proposed, self.transaction)
        )
        answers = zip(reply.body, asked, final, strict=True)
        return Reply(
            200, [fell_back_to(to) if said == Verdict.BOUND and to != at else said for said, at, to in answers]
        )

    async def _reviewed(self, placement: Placement) -> Placement:
        """Return the placement as the webhooks leave it. It loses its fallbacks, as no webhook has seen them."""
        metadata = {"namespace": placement.namespace, "name": placement.name, "uid": placement.uid}
        body = {"metadata": metadata, "target": {"kind": "Node", "name": placement.node}}
        binding, key = Request("create", PODS, placement.namespace, placement.name, body, "binding"), _key(placement)
        try:
            await self._review_of(binding).run()
        except ApiError as error:
            self.refused[key] = error.message
            return placement
        match binding.body:
            case {"target": {"name": str(node)}} if node:
                return replace(placement, node=node, fallbacks=())
        self.refused[key] = "target.name: Required value"
        return placement


def _key(placement: Placement) -> str:
    return f"{placement.namespace}/{placement.name}"
