"""One question to a live cluster that another command runs."""

import asyncio
from pathlib import Path
from typing import Any

from apiserver.client.client import Latency
from apiserver.client.http import HttpClient
from apiserver.client.real_clock import RealClock
from apiserver.model.errors import ApiError
from emulator.runtime.errors import RunError
from emulator.runtime.kubeconfig import server_in

_TIMEOUT_SECONDS = 30


def ask_cluster(kubeconfig: Path | None, method: str, path: str, body: object = None) -> Any:
    url = server_in(kubeconfig)

    async def ask() -> Any:
        client = HttpClient(url, RealClock(lambda _: None), Latency(0.0, 0.0))
        try:
            return await asyncio.wait_for(client.ask(method, path, body), _TIMEOUT_SECONDS)
        finally:
            client.clock.close()
            await client.close()

    try:
        return asyncio.run(ask())
    except TimeoutError:
        raise RunError(f"{url} did not answer within {_TIMEOUT_SECONDS} s") from None
    except (ConnectionError, ApiError) as error:
        raise RunError(str(error)) from None
