"""The allocator of the Omega paper's simulator: each round it offers all free room to the lowest dominant share."""

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model.objects import Obj
from schedulers.concurrency.offers.allocator import Allocator
from schedulers.settings import Offers, Replica


class PaperAllocator(Allocator):
    """Runs a round one interval after an ask, an answer or freed room."""

    def __init__(self, context: Context, settings: Offers, replicas: list[Replica]) -> None:
        super().__init__(context, settings, replicas)
        self._round: Timer | None = None
        self._arrivals: dict[str, tuple[float, float]] = {}  # by ask: its time, and a random number to break ties

    def asked(self, ask: Obj) -> None:
        self._arrivals.setdefault(ask["metadata"]["name"], (self.context.clock.now(), self.random.random()))
        self.plan_round()

    def plan_round(self) -> None:
        if self._round is None:
            self._round = self.context.clock.call_later(self.settings.interval, self._offer)

    def _offer(self) -> None:
        self._round = None
        self._arrivals = {name: self._arrivals[name] for name in self.asks}
        if self.asks and (free := self.offerable()):
            shares = {name: self.dominant_share(ask["spec"]["scheduler"]) for name, ask in self.asks.items()}
            self.grant(
                min(shares, key=lambda name: (shares[name], self._arrivals[name])), free["pods"].nonzero()[0], free
            )
