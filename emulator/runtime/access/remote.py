"""Talks to a live cluster that another command runs."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from apiserver.client.clocks.real import RealClock
from apiserver.client.transports.http import HttpClient
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.errors import ApiError
from apiserver.model.run_errors import RunError
from emulator.runtime.access.kubeconfig import endpoint_in

T = TypeVar("T")

ANSWER_SECONDS = 30


def ask_cluster(kubeconfig: Path | None, method: str, path: str, body: object = None) -> Any:
    """Send one request to the kubeconfig's cluster, and return the decoded answer."""
    return with_client(kubeconfig, lambda client: asyncio.wait_for(client.ask(method, path, body), ANSWER_SECONDS))


def with_client(kubeconfig: Path | None, work: Callable[[HttpClient], Awaitable[T]], speed: float = 1.0) -> T:
    """Run `work` with a client of the kubeconfig's cluster. A timeout or a failed request becomes a RunError."""
    server = endpoint_in(kubeconfig)

    async def run() -> T:
        client = HttpClient(server, RealClock(lambda _: None, speed), NO_LATENCY)
        try:
            return await work(client)
        finally:
            client.clock.close()
            await client.close()

    try:
        return asyncio.run(run())
    except TimeoutError:
        raise RunError(f"{server.url} did not answer within {ANSWER_SECONDS} s") from None
    except ApiError as error:
        refused = f"{server.url} does not accept the kubeconfig's token"
        raise RunError(refused if error.code == 401 else str(error)) from None
    except ConnectionError as error:
        raise RunError(str(error)) from None
