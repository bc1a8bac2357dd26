"""The GPUs that gangs hold while they have too few members placed to start."""

from collections import defaultdict
from heapq import heappop, heappush

from apiserver.model.core.pod import Pod, held
from apiserver.model.values.quantity import GPU
from emulator.measure.meters.gangs import GangMeter, GangState
from emulator.measure.meters.gpus.supply import Supply


class GangHolds:
    """Amounts are in thousandths of a GPU."""

    def __init__(self, supply: Supply, gangs: GangMeter) -> None:
        self.on_nodes = 0  # held by the bound members of incomplete gangs
        self.reserved = 0  # kept for unbound members, at Permit or from an offer
        self._supply, self._gangs = supply, gangs
        self._gang_of: dict[str, GangState] = {}  # by UID
        self._bound: dict[GangState, dict[str, int]] = defaultdict(dict)  # what each bound member holds, by UID
        self._counted: dict[GangState, int] = {}  # each gang's part of `on_nodes`
        self._reservations: dict[str, tuple[float, int]] = {}  # by UID: the end, and the amount
        self._expiries: list[tuple[float, str]] = []  # a heap, which may have ended reservations too

    @property
    def has_gangs(self) -> bool:
        return bool(self._gang_of)

    def lacks_members(self, uid: str) -> bool:
        gang = self._gang_of.get(uid)
        return gang is not None and gang.minimum > 1 and gang.is_incomplete

    def created(self, pod: Pod) -> None:
        if gang := self._gangs.gang_of(pod.uid):
            self._gang_of[pod.uid] = gang

    def bound(self, pod: Pod) -> None:
        if gang := self._gang_of.get(pod.uid):
            self._bound[gang][pod.uid] = held(pod).get(GPU, 0) + self._supply.claimed.held_by(pod)
            self._count(gang)

    def ended(self, pod: Pod) -> None:
        if gang := self._gang_of.pop(pod.uid, None):
            self._bound[gang].pop(pod.uid, None)
            self._count(gang)

    def reserve(self, pod: Pod, node: str, until: float) -> None:
        info = self._supply.cell.by_name.get(node)
        shares = info.shares_for(pod) if info else ()
        if shares or (info and not pod.shape.gpu):  # else another pod has taken the room meanwhile
            self._supply.cell.assume(pod, node, shares)
            self._reservations[pod.uid] = until, (amount := sum(milli for _, milli in shares))
            self.reserved += amount
            if until < float("inf"):
                heappush(self._expiries, (until, pod.uid))

    def release(self, uid: str) -> None:
        if reservation := self._reservations.pop(uid, None):
            self._supply.cell.forget(uid)
            self.reserved -= reservation[1]

    def next_expiry(self) -> tuple[float, str] | None:
        """Return the end and the UID of the reservation that runs out first."""
        expiries = self._expiries
        while expiries and self._reservations.get(expiries[0][1], (None,))[0] != expiries[0][0]:
            heappop(expiries)
        return expiries[0] if expiries else None

    def _count(self, gang: GangState) -> None:
        self.on_nodes -= self._counted.pop(gang, 0)
        if not self._bound[gang]:
            del self._bound[gang]
        elif gang.is_incomplete:
            self._counted[gang] = sum(self._bound[gang].values())
            self.on_nodes += self._counted[gang]
