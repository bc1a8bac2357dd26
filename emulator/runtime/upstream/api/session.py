"""HTTP requests to a Kubernetes API server, with credentials that are renewed when they expire."""

import asyncio
from collections.abc import Mapping

import aiohttp

from emulator.runtime.upstream.api.access import ClusterAccess

Response = aiohttp.ClientResponse

JSON = "application/json"
BROKEN = (aiohttp.ClientError, OSError, TimeoutError)
UNTRUSTED = aiohttp.ClientConnectorCertificateError
WATCH_SECONDS = 300  # the server ends a watch after this long, so a longer silence means a lost connection

_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=90)
_WATCH_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=WATCH_SECONDS + 30)


class Session:
    """The connections to one cluster."""

    def __init__(self, access: ClusterAccess, keep_alive: bool = True) -> None:
        """A connection that is kept alive goes on with its client certificate, even after that has been renewed."""
        self._access = access
        connector = aiohttp.TCPConnector(limit=0, ssl=access.tls or True, force_close=not keep_alive)
        self._session = aiohttp.ClientSession(connector=connector)
        self._authorization, self._loads = "", 0
        self._authorizing = asyncio.Lock()

    async def open(
        self, method: str, path: str, query: Mapping[str, str], body: bytes | None = None, content_type: str = JSON
    ) -> Response:
        """Send a request. Credentials expire, so after a 401 it is sent once more with new ones."""
        access, refused = self._access, 0
        while True:
            load, authorization = await self._credentials(refused)
            headers = {"Accept": JSON, "Content-Type": content_type, "User-Agent": "schedlab"}
            response = await self._session.request(
                method,
                access.url + path,
                params=query,
                data=body,
                headers=headers | ({"Authorization": authorization} if authorization else {}),
                allow_redirects=False,
                server_hostname=access.server_name,
                proxy=access.proxy,
                timeout=_WATCH_TIMEOUT if "watch" in query else _REQUEST_TIMEOUT,
            )
            if response.status != 401 or refused:
                return response
            response.close()
            refused = load

    async def close(self) -> None:
        await self._session.close()

    async def _credentials(self, refused: int) -> tuple[int, str]:
        """Return the credentials and the number of their load. Requests that are refused together renew them once."""
        async with self._authorizing:
            if self._loads == refused:
                self._authorization = await asyncio.to_thread(self._access.authorization, bool(refused))
                self._loads += 1
            return self._loads, self._authorization
