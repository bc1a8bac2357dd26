"""Warms up the new control plane before time 0, as its first requests are slower than those of a cluster in use."""

import asyncio

from apiserver.client.client import Client
from apiserver.model import kinds, requests
from apiserver.model.core.pod import parse_pod
from apiserver.model.requests import Request
from emulator.runtime.upstream.api.client import CONNECTIONS, StandardClient
from emulator.runtime.upstream.setup import PROBE, PROBE_NAMESPACE


async def rehearse_a_pod(client: Client) -> None:
    """Make each write of a pod's life once, as the API server builds its codecs and schemas on first use."""
    spec = {"containers": [{"name": "main", "image": "none"}]}
    pod = await client.call(
        requests.create(kinds.PODS, {"metadata": {"name": PROBE, "namespace": PROBE_NAMESPACE}, "spec": spec})
    )
    for request in (
        requests.bind(parse_pod(pod), PROBE),
        requests.event(pod, "Normal", "Scheduled", "", PROBE, pod["metadata"]["creationTimestamp"]),
        requests.patch_status(kinds.PODS, pod, {"phase": "Running"}),
        requests.delete(kinds.PODS, pod, grace=0),
    ):
        await client.send(request)  # the pod's node does not exist, so pod GC may have removed the pod


async def open_connections(client: StandardClient) -> None:
    """Make all TLS handshakes now. A real component makes none as it works, as it keeps one HTTP/2 connection."""
    look = Request("get", kinds.NAMESPACES, "", PROBE_NAMESPACE)
    await asyncio.gather(*(client.try_a_few_times(look) for _ in range(CONNECTIONS)))
