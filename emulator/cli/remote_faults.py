"""Creates, lists and deletes the Fault objects of a live cluster that another command runs."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from apiserver.client.clocks.clock import resolve
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.client.transports.http import HttpClient
from apiserver.model import requests
from apiserver.model.input.fields import InputError, suggestion
from apiserver.model.kinds import FAULTS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.run_errors import RunError
from apiserver.model.wire import framing
from emulator.runtime.access.remote import ANSWER_SECONDS, ask_cluster, with_client

T = TypeVar("T")

_TAKE_UP_SECONDS = 15
_OVER = ("Done", "Refused")


def strike(kubeconfig: Path | None, spec: Obj, wait: bool) -> Obj:
    """Create a Fault object, and return it once the fault is under way or, with `wait`, over."""
    name = f"{next(iter(spec)).lower()}-{os.urandom(3).hex()}"

    async def create(context: Context) -> Obj:
        loop = asyncio.get_running_loop()
        taken_up, over = loop.create_future(), loop.create_future()

        def changed(old: Obj | None, new: Obj | None) -> None:
            if new is None or _phase(new):
                resolve(taken_up, new or old)
            if new is None or _phase(new) in _OVER:
                resolve(over, new or old)

        async with asyncio.timeout(ANSWER_SECONDS):
            await Informer(context, FAULTS, unparsed, changed, {"fieldSelector": f"metadata.name={name}"}).start()
            reply = await context.client.send(requests.create(FAULTS, {"metadata": {"name": name}, "spec": spec}))
            if reply.code != 409:  # a 409 means that the request was resent, and its first copy created the object
                reply.result()
        if not (await asyncio.wait([taken_up], timeout=_TAKE_UP_SECONDS))[0]:
            await asyncio.wait_for(context.client.send(Request("delete", FAULTS, "", name)), ANSWER_SECONDS)
            if not taken_up.done():
                raise RunError(
                    "no process in this cluster carries out faults. They need a cluster that `schedlab up` runs"
                )
        fault: Obj = await (over if wait else taken_up)
        if _phase(fault) == "Refused":
            raise RunError(f"refused: {fault['status']['message']}")
        return fault

    return _in_cluster(kubeconfig, create)


def list_faults(kubeconfig: Path | None) -> list[Obj]:
    return _in_cluster(kubeconfig, _list)


def call_off(kubeconfig: Path | None, name: str | None) -> list[Obj]:
    """Delete the named Fault or, without a name, all Faults that are not over. Return those deleted."""

    async def delete(context: Context) -> list[Obj]:
        by_name = {fault["metadata"]["name"]: fault for fault in await _list(context)}
        if name is None:
            chosen = [fault for fault in by_name.values() if _phase(fault) not in _OVER]
        elif fault := by_name.get(name.removeprefix("fault/")):
            chosen = [fault]
        else:
            raise InputError(f"chaos stop: there is no fault {name!r}. {suggestion(name, by_name)}")
        deleted = asyncio.gather(*(context.client.send(requests.delete(FAULTS, fault)) for fault in chosen))
        await asyncio.wait_for(deleted, ANSWER_SECONDS)
        return chosen

    return _in_cluster(kubeconfig, delete)


async def _list(context: Context) -> list[Obj]:
    faults: list[Obj] = (await asyncio.wait_for(context.client.call(Request("list", FAULTS)), ANSWER_SECONDS))["items"]
    return faults


def _phase(fault: Obj) -> str:
    return str((fault.get("status") or EMPTY).get("phase", ""))


def _in_cluster(kubeconfig: Path | None, work: Callable[[Context], Awaitable[T]]) -> T:
    timing = ask_cluster(kubeconfig, "GET", framing.CLOCK)  # fails at once, in one line, if no cluster answers

    def in_context(client: HttpClient) -> Awaitable[T]:
        client.clock.start(timing["epoch"] or 0.0)
        client.clock.calendar, client.clock.counts_lag = timing.get("calendar"), False
        return work(Context(client, client.clock, 0))

    return with_client(kubeconfig, in_context, timing["speed"])
