"""A replica's side of two-level scheduling: it asks for an offer, and answers with a commit."""

from http import HTTPStatus

import numpy as np

from apiserver.client.clocks.clock import Signal, Timer
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model import requests
from apiserver.model.apis.offer import HOLDER_LABEL, Room, Terms, is_granted, new_ask, pods_version, reserved_pods
from apiserver.model.errors import ApiError
from apiserver.model.kinds import OFFERS
from apiserver.model.objects import Obj
from apiserver.model.transaction import Transaction
from apiserver.model.values.randomness import stable_hash
from schedulers.feed import CellFeed
from schedulers.model import ReplicaPolicy
from schedulers.proposal import Proposal
from schedulers.settings import Replica
from schedulers.view import View

RENEWALS_PER_TIMEOUT = 3


class OfferPolicy(ReplicaPolicy):
    """A replica asks whenever it has work, and one offer serves all the work that is queued when it comes."""

    def __init__(self, context: Context, replica: Replica, feed: CellFeed) -> None:
        super().__init__(context, replica, feed)
        self._holder = f"{stable_hash(replica.name):016x}"
        self._changed = Signal()
        self.ask = ""  # the name of the Offer that is wanted or held
        self._renewal: Timer | None = None
        self._period = replica.scheduler.concurrency.offers.timeout / RENEWALS_PER_TIMEOUT
        self._mine = {"labelSelector": f"{HOLDER_LABEL}={self._holder}"}
        self.offers = Informer(context, OFFERS, unparsed, self.offer_changed, self._mine, self._changed.wake)
        feed.after_pods.append(self._changed.wake)

    async def start(self) -> None:
        await self.offers.start()

    async def begin_turn(self, queued_at: float) -> View:
        offer = await self._next_offer()
        self._renew_later(offer, 1)
        await self.context.clock.settle()
        return self._view_of(Room(offer))

    def end_turn(self) -> None:
        assert self._renewal
        self._renewal.cancel()

    def transaction(self, proposals: list[Proposal]) -> Transaction:
        transaction = super().transaction(proposals)
        transaction.offer, transaction.check = self.ask, "fine"
        placed = {placement.uid for group in transaction.groups for placement in group}
        held = [self.cell.pods[uid] for uid in sorted(self.cell.assumed) if uid not in placed]
        transaction.reserved_pods = {pod.key: pod.node for pod in held}
        transaction.reserved_gpus = {pod.key: pod.gpus for pod in held if pod.gpus}
        return transaction

    def terms(self) -> Terms:
        """Return the terms of the ask that is about to be sent."""
        return Terms()

    def offer_changed(self, old: Obj | None, new: Obj | None) -> None:
        if old is None and new and reserved_pods(new):
            self.context.clock.call_later(self._period, self._renew_reservation, new, 1, background=True)

    def _renew_reservation(self, reservation: Obj, number: int) -> None:
        """Renew a reservation like an offer while the engine holds any of its room, and otherwise delete it."""
        if reservation["metadata"]["name"] not in self.offers.objects:
            return
        if any(self.cell.pods[uid].key in reserved_pods(reservation) for uid in self.cell.assumed):
            self.context.client.submit(requests.patch(OFFERS, reservation, {"spec": {"renewals": number}}))
            self.context.clock.call_later(
                self._period, self._renew_reservation, reservation, number + 1, background=True
            )
        else:
            self.context.client.submit(requests.delete(OFFERS, reservation))

    async def _next_offer(self) -> Obj:
        while True:
            asked_at = await self._ask_again()
            while self.offers.version < asked_at:
                await self._changed.wait()
            while offer := self.offers.objects.get(self.ask):  # if the Offer is deleted, ask again
                if is_granted(offer) and self.cell.version >= pods_version(offer):
                    return offer
                await self._changed.wait()

    async def _ask_again(self) -> int:
        """Create an ask, and return its resourceVersion. The replica names it, so a resent request adds no second."""
        client, replica = self.context.client, self.replica
        self.ask = f"{self._holder}-{stable_hash(f'{self.ask}/{self.context.clock.now()}'):016x}"
        ask = new_ask(replica.scheduler.name, replica.name, self._holder, self.ask, self.terms())
        try:
            stored = await client.call(requests.create(OFFERS, ask))
        except ApiError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise
            listing = await client.call(requests.Request("list", OFFERS, options=self._mine))
            stored = next((each for each in listing["items"] if each["metadata"]["name"] == self.ask), None)
        return int(stored["metadata"]["resourceVersion"]) if stored else 0

    def _renew_later(self, offer: Obj, number: int) -> None:
        def renew() -> None:
            self.context.client.submit(requests.patch(OFFERS, offer, {"spec": {"renewals": number}}))
            self._renew_later(offer, number + 1)

        self._renewal = self.context.clock.call_later(self._period, renew, background=True)

    def _view_of(self, room: Room) -> View:
        """Return a view in which all the free room outside the offer is withheld."""
        view = View(self.cell, self.context.clock.now(), serves_whole_queue=True)
        by_name, nowhere = self.cell.by_name, len(self.cell.rows)
        rows = np.array([by_name[name].row if name in by_name else nowhere for name in room.nodes], np.intp)
        for resource, free in self.cell.room().items():
            offered = np.zeros(nowhere + 1, np.int64)
            offered[rows] = room.amounts.get(resource, 0)
            withheld = np.maximum(free - offered[:nowhere], 0)
            if withheld.any():
                view.withheld[resource] = withheld
        return view
