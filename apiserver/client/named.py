"""A client that gives its changes a name in `managedFields`."""

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.model.requests import FIELD_MANAGER, Request
from apiserver.model.samples import Sample


class NamedClient(Client):
    """Names the manager of each patch and update. Creations stay unnamed, so that they make no `managedFields`."""

    def __init__(self, client: Client, manager: str) -> None:
        self._client, self._options = client, {FIELD_MANAGER: manager}

    def _enqueue(self, request: Request, then: OnReply) -> None:
        if request.verb in ("patch", "update") and not request.options:
            request.options = self._options
        self._client.submit(request, then)

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self._client.watch(resource, version, options, watcher)

    def record(self, sample: Sample) -> None:
        self._client.record(sample)

    def count_unsent(self, writes: int) -> None:
        self._client.count_unsent(writes)
