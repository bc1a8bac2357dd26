"""Leader election on a Lease, by client-go's rules: a component runs only while its process leads."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime
from math import ceil

from apiserver.client.clocks.clock import Timer, resolve
from apiserver.client.context import Component, Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model import requests
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import LEASES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.values.randomness import new_uid
from schedulers.settings import Election


def process_of(lease: Obj) -> str:
    """Return the process that holds the Lease. An identity is PROCESS_UID, as upstream's is HOST_UID."""
    return _holder(lease).rpartition("_")[0]


class Candidate:
    """A process that competes for a Lease, and starts its component once it leads.

    Upstream polls the Lease. A candidate watches it instead, and so takes over the moment that the Lease expires.
    """

    def __init__(
        self, context: Context, make: Callable[[Context], Component], process: str, election: Election, first: bool
    ) -> None:
        self._context, self._clock, self._make, self._election = context.named(process), context.clock, make, election
        self._first = first  # other candidates wait a retry period, so that the same one leads on both clocks
        # The identity is new at each start of the process.
        self._identity = f"{process}_{new_uid(context.random(f'identity/{process}/{context.clock.now()}'))}"
        self._lease: Obj | None = None  # as last seen
        self._heard, self._last_heard = 0, 0.0  # how many watch events the Lease has had, and the last one's time
        self._leading = False
        self._timer: Timer | None = None
        self._expired: asyncio.Future[None] | None = None

    async def start(self) -> None:
        election = self._election
        mine = {"fieldSelector": f"metadata.name={election.lease},metadata.namespace={election.namespace}"}
        await Informer(self._context, LEASES, unparsed, self._lease_changed, mine).start()
        if self._first and self._is_free() and await self._acquire():
            await self._lead()
        else:
            self._clock.spawn(self._stand_by())

    def _is_free(self) -> bool:
        """Return whether nobody holds the Lease. At time 0, a scheduler's hold is left over from an earlier run."""
        if self._lease is None or not _holder(self._lease):
            return True
        return self._clock.now() == 0 and process_of(self._lease).startswith("scheduler/")

    async def _stand_by(self) -> None:
        self._context.log("stands by for the Lease %s", self._election.lease)
        await self._clock.sleep(self._election.retry_period)
        while True:
            self._expired = asyncio.get_running_loop().create_future()
            self._await_expiry()
            await self._expired
            self._expired = None
            if await self._acquire():
                return await self._lead()
            await self._clock.sleep(self._election.retry_period)

    def _lease_changed(self, old: Obj | None, new: Obj | None) -> None:
        if self._leading:
            return
        self._lease, self._last_heard, self._heard = new, self._clock.now(), self._heard + 1
        if self._expired:
            self._await_expiry()

    def _await_expiry(self) -> None:
        """Set the timer for the Lease's expiry. It keeps the run going until the holder has been seen to renew."""
        if self._timer:
            self._timer.cancel()
        held = self._lease is not None and bool(_holder(self._lease))
        lasts = _spec(self._lease).get("leaseDurationSeconds") or self._election.lease_duration if held else 0
        due = max(self._last_heard + lasts, self._clock.now())
        self._timer = self._clock.call_at(due, resolve, self._expired, None, background=held and self._heard > 1)

    async def _acquire(self) -> bool:
        election, old, now = self._election, self._lease, self._micro_time()
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": ceil(election.lease_duration),
            "acquireTime": now,
            "renewTime": now,
            "leaseTransitions": _spec(old).get("leaseTransitions", 0) + 1 if old else 0,
        }
        if old:
            request = Request("update", LEASES, election.namespace, election.lease, {**old, "spec": spec})
        else:
            metadata = {"name": election.lease, "namespace": election.namespace}
            request = requests.create(LEASES, {"metadata": metadata, "spec": spec})
        self._leading = await self._write(request)
        return self._leading

    async def _lead(self) -> None:
        assert self._lease
        self._context.emit_event(
            self._lease, "Normal", "LeaderElection", f"{self._identity} became leader", "scheduler"
        )
        self._context.log("leads, as the holder of the Lease %s", self._election.lease)
        self._clock.spawn(self._renew())
        await self._make(self._context).start()

    async def _renew(self) -> None:
        """Keep renewing the Lease. If that fails, restart the process, as upstream's scheduler exits then."""
        clock, election = self._clock, self._election
        while True:
            deadline = clock.call_later(
                election.retry_period + election.renew_deadline, self._step_down, background=True
            )
            await clock.sleep(election.retry_period, background=True)
            assert self._lease
            renewed = {**self._lease, "spec": {**_spec(self._lease), "renewTime": self._micro_time()}}
            held = await self._write(Request("update", LEASES, election.namespace, election.lease, renewed))
            deadline.cancel()
            if not held:
                return self._step_down()

    def _step_down(self) -> None:
        self._context.log("lost the Lease %s, and restarts", self._election.lease)
        self._context.start_over()

    async def _write(self, request: Request) -> bool:
        """Write the Lease, and return whether this process holds it. A 409 may be for a resent copy of the write."""
        client, election = self._context.client, self._election
        reply = await client.send(request)
        if reply.code == 409:
            reply = await client.send(Request("get", LEASES, election.namespace, election.lease))
        elif not reply.ok and (reply.code != 404 or request.verb == "create"):
            raise InputError(f"leaderElection: {reply.body['message']}")
        if reply.ok and _holder(reply.body) == self._identity:
            self._lease = reply.body
            return True
        return False

    def _micro_time(self) -> str:
        return datetime.fromtimestamp(self._clock.unix_time(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _spec(lease: Obj | None) -> Obj:
    return (lease or EMPTY).get("spec") or EMPTY


def _holder(lease: Obj) -> str:
    return str(_spec(lease).get("holderIdentity") or "")
