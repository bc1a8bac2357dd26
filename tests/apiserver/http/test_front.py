"""A client cannot tell a front from the API server."""

import json
import re

import aiohttp
from msgspec import msgpack

from apiserver.http.calls import Call
from apiserver.http.relay.front import Front
from apiserver.http.relay.uplink import Uplink
from apiserver.http.relayed_calls import STANDARD, encode_standard
from apiserver.model import requests
from tests.support.apiserver.network import Network, on_a_network, until
from tests.support.builders import pod

PODS = "/api/v1/namespaces/default/pods"
MERGE = {"Content-Type": "application/merge-patch+json", "User-Agent": "tester/1"}
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
REQUESTS = [
    ("POST", PODS, pod("a"), {}),
    ("POST", PODS, pod("b"), {}),
    ("POST", PODS, pod("a"), {}),
    ("POST", PODS, pod("unknown", spec={"colour": "red"}), {}),
    ("POST", f"{PODS}?fieldValidation=Strict", pod("strict", spec={"colour": "red"}), {}),
    ("POST", PODS, pod("huge", spec={"priority": 2**70}), {}),
    ("POST", PODS, {"metadata": {"name": "no-spec"}}, {}),
    ("POST", PODS, "not an object", {}),
    ("POST", f"{PODS}/a/binding", {"target": {"name": "n"}}, {}),
    ("PATCH", f"{PODS}/b", {"metadata": {"labels": {"x": "y"}}}, MERGE),
    ("GET", f"{PODS}/b", None, {}),
    ("GET", f"{PODS}/b", None, {"Accept": "application/yaml"}),
    ("GET", f"{PODS}/b", None, {"Accept": "text/csv"}),
    ("GET", f"{PODS}/b", None, TABLE),
    ("GET", f"{PODS}?labelSelector=x%3Dy", None, {}),
    ("GET", f"{PODS}?watch=true&resourceVersion=999999", None, {}),
    ("DELETE", f"{PODS}/b", None, {}),
    ("GET", f"{PODS}/b", None, {}),
    ("HEAD", "/readyz", None, {}),
    ("GET", "/apis/example.com/v1/things", None, {}),
    ("GET", "/version", None, {"Authorization": "Bearer wrong"}),
    ("GET", "/version", None, {"Origin": "https://example.com"}),
]


async def front_of(net):
    return (await net.relay(more_routes=lambda uplink: Front(net.clock, uplink).routes()))[0]


async def answers_of(endpoint):
    """The answers to REQUESTS, less their times, and what /metrics has counted of the pods'."""
    answers = []
    async with aiohttp.ClientSession(endpoint.url, headers=endpoint.headers) as session:
        for method, path, body, headers in REQUESTS:
            async with session.request(method, path, json=body, headers=headers) as response:
                text = re.sub(r'\d{4}-\d\d-\d\dT[\d:]+Z|"\d+s"', "", await response.text())
                answers.append((path, response.status, response.content_type, response.headers.get("Warning"), text))
        async with session.get("/metrics") as response:
            return answers, sorted(re.findall(r'apiserver_request_total.*resource="pods".*', await response.text()))


@on_a_network
async def test_a_front_answers_and_counts_as_the_server_does(net):
    await (alone := Network()).open(net.stack)
    answers, counts = await answers_of(await front_of(net))
    assert (answers, counts) == await answers_of(alone.server)
    assert counts and {200, 201, 400, 401, 403, 404, 406, 409, 422} <= {answer[1] for answer in answers}


@on_a_network
async def test_a_write_that_the_writer_declines_is_passed_on_and_reaches_a_watch(net):
    front, net.takes_standard_calls = await front_of(net), False
    async with (
        aiohttp.ClientSession(front.url, headers=front.headers) as session,
        session.get(f"{PODS}?watch=true") as watch,
    ):
        assert (await session.post(PODS, json=pod("a"))).status == 201
        assert json.loads(await watch.content.readline())["object"]["metadata"]["name"] == "a"
    await until(lambda: not net.watches)


@on_a_network
async def test_a_client_cannot_make_a_fronts_trusted_call(net):
    uplink = Uplink(await front_of(net))
    net.stack.push_async_callback(uplink.close)
    body = encode_standard(requests.create("pods", pod("a")), ("POST", "", "v1", "pods", "", "resource"), False)
    assert (await uplink.ask(Call(STANDARD, body))).code == 404
    assert (await uplink.ask(Call("/schedlab/v1/batch", msgpack.encode([])))).code == 200
