"""Chooses devices for a pod's claims on one node, as upstream's structured allocator does."""

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import NamedTuple

from apiserver.model.devices.cel.selectors import evaluate
from apiserver.model.devices.objects import (
    MAX_DEVICES_PER_CLAIM,
    AllocationError,
    Claim,
    Device,
    DeviceClass,
    DeviceId,
    Option,
)
from apiserver.model.devices.pools import Pool
from apiserver.model.devices.results import allocation_of
from apiserver.model.objects import Obj

# Upstream gives up on a node after `filterTimeout`. A count of steps keeps a run repeatable.
MAX_STEPS = 10_000


class SearchTooLong(Exception):
    """The search was given up, so the node counts as having no room."""


class _Candidate(NamedTuple):
    """A device that an option selects, or an error that the search raises if it gets this far."""

    device: Device | None
    error: str = ""


def allocate(
    claims: Sequence[Claim], pools: Sequence[Pool], classes: Mapping[str, DeviceClass], taken: Container[DeviceId]
) -> list[Obj] | None:
    """Return a `status.allocation` for each claim, or None if the devices that are not taken cannot satisfy them all.

    `pools` are those of one node, from `pools_of`. Raises AllocationError or SearchTooLong.
    """
    search = _Search(claims, pools, classes, taken)
    try:
        if not search.from_request(0, 0):
            return None
    except RecursionError:
        raise SearchTooLong from None
    return [allocation_of(claim, chosen, classes) for claim, chosen in zip(claims, search.chosen, strict=True)]


class _Search:
    """A depth-first search over claims, requests, options and devices, in order.

    It finds the allocation that upstream finds. Upstream tries every order of the same devices. This search tries each
    set once, and skips a device that is just like one that has already failed.
    """

    def __init__(
        self,
        claims: Sequence[Claim],
        pools: Sequence[Pool],
        classes: Mapping[str, DeviceClass],
        taken: Container[DeviceId],
    ) -> None:
        self._claims, self._pools, self._classes, self._taken = claims, pools, classes, taken
        self.chosen: list[list[tuple[Option, Device]]] = [[] for _ in claims]
        self._holders: dict[DeviceId, list[int]] = {}  # the claims for which the search has chosen each device
        self._candidates: dict[tuple[int, Option], list[_Candidate]] = {}
        self._likeness: dict[Device, Hashable] = {}
        self._steps = 0
        for index, claim in enumerate(claims):
            least = sum(self._prepare_request(index, options) for options in claim.requests)
            if least > MAX_DEVICES_PER_CLAIM:
                raise AllocationError(
                    f"claim {claim.key}: number of requested devices {least} exceeds the claim limit of "
                    f"{MAX_DEVICES_PER_CLAIM}"
                )

    def from_request(self, claim: int, request: int) -> bool:
        """Satisfy this request and all that follow it, or leave everything as it was."""
        if claim == len(self._claims):
            return True
        requests = self._claims[claim].requests
        if request == len(requests):
            return self.from_request(claim + 1, 0)
        return any(self._fill(claim, request, option, 0, 0) for option in requests[request])

    def _prepare_request(self, claim: int, options: tuple[Option, ...]) -> int:
        """List the candidates of each option, and return the fewest devices that any option needs."""
        needs = []
        for position, option in enumerate(options):
            # If a request's first two options are `All`, upstream's 1.34 reuses the first one's matches for the second.
            if position == 1 and option.wanted is None and options[0].wanted is None:
                self._candidates[claim, option] = self._candidates[claim, options[0]]
            else:
                needs.append(self._prepare(claim, option))
        return min(needs)

    def _prepare(self, claim: int, option: Option) -> int:
        """List the option's candidates, and return how many devices it needs."""
        if option.device_class not in self._classes:
            raise self._error(
                claim,
                option,
                f"could not retrieve device class {option.device_class}: "
                f'deviceclass.resource.k8s.io "{option.device_class}" not found',
            )
        wants_all = option.wanted is None
        found = self._candidates[claim, option] = []
        for pool in self._pools:
            if wants_all and (pool.duplicate or not pool.complete):
                state = "invalid" if pool.complete else "being updated"
                why = f"asks for all devices, but resource pool {pool.driver}/{pool.name} is currently {state}"
                raise self._error(claim, option, why)
            if pool.duplicate:
                found.append(_Candidate(None, f"pool {pool.name} is invalid: duplicate device name {pool.duplicate}"))
                break
            for device in pool.devices:
                if not (wants_all or option.admin_access) and device.id in self._taken:
                    continue
                if (verdict := self._selects(claim, option, device)) is True:
                    found.append(_Candidate(device))
                elif verdict and wants_all:
                    raise AllocationError(verdict)
                elif verdict:
                    found.append(_Candidate(device, verdict))
        return option.wanted or len(found)

    def _selects(self, claim: int, option: Option, device: Device) -> bool | str:
        of_class = self._classes[option.device_class].selectors
        for selectors in (of_class, option.selectors):
            for index, expression in enumerate(selectors):
                if (verdict := evaluate(expression, device.described)) is not True:
                    owner = (
                        f"class {option.device_class}" if selectors is of_class else f"claim {self._claims[claim].key}"
                    )
                    return verdict and f"{owner}: selector #{index}: {verdict}"
        return True

    def _fill(self, claim: int, request: int, option: Option, have: int, start: int) -> bool:
        """Choose the rest of an option's devices from its candidates at `start` and after, and then go on."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise SearchTooLong
        candidates = self._candidates[claim, option]
        wanted = option.wanted or len(candidates)
        if have >= wanted:
            return wanted > 0 and self.from_request(claim, request + 1)
        if len(self.chosen[claim]) + wanted - have > MAX_DEVICES_PER_CLAIM:
            return False
        if option.wanted is None:
            return self._take_next_of_all(claim, request, option, have)
        agreed = self._agreed(claim, option)
        usable = [
            (place, device, error)
            for place, (device, error) in enumerate(candidates[start:], start)
            if device is None or (self._is_free(claim, option, device) and (error or _agrees(device, agreed)))
        ]
        has_errors = any(error for _, _, error in usable)
        failed: set[Hashable] = set()
        for position, (place, device, error) in enumerate(usable):
            if error or device is None:
                raise AllocationError(error)
            if len(usable) - position < wanted - have and not has_errors:
                break
            if failed and self._kind(device) in failed:
                continue
            self._choose(claim, option, device)
            if self._fill(claim, request, option, have + 1, place + 1):
                return True
            self._undo(claim)
            failed.add(self._kind(device))
        return False

    def _take_next_of_all(self, claim: int, request: int, option: Option, have: int) -> bool:
        device = self._candidates[claim, option][have].device
        if device is None or not self._is_free(claim, option, device):
            return False
        if not _agrees(device, self._agreed(claim, option)):
            why = f"cannot add device {device.id} because a claim constraint would not be satisfied"
            raise self._error(claim, option, why)
        self._choose(claim, option, device)
        # After one device of an `All`, upstream's 1.34 goes on with the request's first option, whichever it was in.
        if self._fill(claim, request, self._claims[claim].requests[request][0], have + 1, 0):
            return True
        self._undo(claim)
        return False

    def _is_free(self, claim: int, option: Option, device: Device) -> bool:
        holders = self._holders.get(device.id, ())
        return claim not in holders if option.admin_access else not holders and device.id not in self._taken

    def _agreed(self, claim: int, option: Option) -> list[tuple[str, object]]:
        """Return each attribute that the option's devices must have, with its value if a chosen device has fixed it."""
        return [
            (
                rule.attribute,
                next((d.attributes[rule.attribute] for o, d in self.chosen[claim] if rule.covers(o)), None),
            )
            for rule in self._claims[claim].constraints
            if rule.covers(option)
        ]

    def _kind(self, device: Device) -> Hashable:
        """Return a value that is equal for two devices if nothing in the search can tell them apart."""
        if device not in self._likeness:
            # An `All` takes its devices in order and stops at the first that fails, so their places matter.
            in_order = any(o.wanted is None and _Candidate(device) in each for (_, o), each in self._candidates.items())
            self._likeness[device] = (
                in_order and device.id,
                device.id in self._taken,
                *(self._selects(claim, option, device) for claim, option in self._candidates),
                *(device.attributes.get(rule.attribute) for claim in self._claims for rule in claim.constraints),
            )
        return self._likeness[device], *self._holders.get(device.id, ())

    def _choose(self, claim: int, option: Option, device: Device) -> None:
        self.chosen[claim].append((option, device))
        self._holders.setdefault(device.id, []).append(claim)

    def _undo(self, claim: int) -> None:
        _, device = self.chosen[claim].pop()
        self._holders[device.id].pop()

    def _error(self, claim: int, option: Option, why: str) -> AllocationError:
        return AllocationError(f"claim {self._claims[claim].key}, request {option.name.rpartition('/')[2]}: {why}")


def _agrees(device: Device, agreed: list[tuple[str, object]]) -> bool:
    return all(name in device.attributes and value in (None, device.attributes[name]) for name, value in agreed)
