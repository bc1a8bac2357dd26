"""One question to a live cluster that another command runs."""

import asyncio
from pathlib import Path
from typing import Any

from apiserver.client.clocks.real import RealClock
from apiserver.client.transports.http import HttpClient
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.errors import ApiError
from apiserver.model.run_errors import RunError
from emulator.runtime.access.kubeconfig import endpoint_in

_TIMEOUT_SECONDS = 30


def ask_cluster(kubeconfig: Path | None, method: str, path: str, body: object = None) -> Any:
    server = endpoint_in(kubeconfig)

    async def ask() -> Any:
        client = HttpClient(server, RealClock(lambda _: None), NO_LATENCY)
        try:
            return await asyncio.wait_for(client.ask(method, path, body), _TIMEOUT_SECONDS)
        finally:
            client.clock.close()
            await client.close()

    try:
        return asyncio.run(ask())
    except TimeoutError:
        raise RunError(f"{server.url} did not answer within {_TIMEOUT_SECONDS} s") from None
    except ApiError as error:
        refused = f"{server.url} does not accept the kubeconfig's token"
        raise RunError(refused if error.code == 401 else str(error)) from None
    except ConnectionError as error:
        raise RunError(str(error)) from None
