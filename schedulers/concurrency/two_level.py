"""Two-level scheduling, as in Mesos: an allocator offers free room, and a replica places only in what it is offered."""

from functools import partial

from apiserver.model.values.quantity import format_amount
from schedulers.concurrency.offers.framework import RENEWALS_PER_TIMEOUT, OfferPolicy
from schedulers.concurrency.offers.mesos_allocator import MesosAllocator
from schedulers.concurrency.offers.mesos_framework import MesosFramework
from schedulers.concurrency.offers.paper_allocator import PaperAllocator
from schedulers.model import CellFeed, ConcurrencyModel, Context, Processes, Replica, ReplicaPolicy, Setup, Traits, Warn


class TwoLevel(ConcurrencyModel):
    """Offered room is locked, so replicas do not conflict, but they wait for their offers."""

    traits = Traits(uses_offers=True)
    advice = {"schedulerQueue": "cut concurrency.offers.interval or the think time, or use another model"}

    @classmethod
    def check(cls, setup: Setup, warn: Warn) -> None:
        """Warn of offers that time out too soon, and of a minimum offer that is larger than the cluster."""
        given, offers, latency = setup.document["concurrency"]["offers"], setup.concurrency.offers, setup.latency
        under = f"under {setup.concurrency.model}"
        # The allocator hears of a renewal one period, one request and one watch after it has heard of the grant.
        if offers.timeout / RENEWALS_PER_TIMEOUT + latency.request.mean + latency.watch.mean >= offers.timeout:
            blamed = given["timeout"] if given["timeout"].given else setup.document["latency"]
            warn(blamed, f"{under}, offers time out before a renewal can arrive, so answers may come too late")
        for resource, least in offers.minimum.items() if setup.nodes else ():
            if (total := sum(node.allocatable.get(resource, 0) for node in setup.nodes)) < least:
                amount = format_amount(resource, total)
                cause = f"the nodes have {amount} in all, so nothing is offered until more come"
                warn(given["minimum"][resource], f"{under}, {cause}")

    def processes(self) -> Processes:
        offers = self.concurrency.offers
        allocator = MesosAllocator if offers.allocator == "mesos" else PaperAllocator
        return {"allocator": partial(allocator, settings=offers, replicas=self.replicas)}

    def policy(self, context: Context, replica: Replica, feed: CellFeed) -> ReplicaPolicy:
        if self.concurrency.offers.allocator == "mesos":
            return MesosFramework(context, replica, feed, frameworks=len(self.replicas))
        return OfferPolicy(context, replica, feed)
