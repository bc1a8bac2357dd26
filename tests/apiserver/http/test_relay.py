"""Clients behind a relay see what they would see without it, and cost the API server one watch."""

import asyncio

import pytest

from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.client.transports.link import HEALTHY, Condition, Link
from apiserver.model import requests
from apiserver.model.errors import ApiError
from apiserver.model.kinds import PODS
from apiserver.model.requests import Request
from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint
from emulator.chaos.server import impair_store
from emulator.runtime.layout import fronts, relayed_nodes
from tests.support.apiserver.network import on_a_network, until
from tests.support.builders import pod


class Seen:
    """The names that a watch has delivered, with `410` for its expiry."""

    def __init__(self, client, version, options=None):
        self.names = []
        client.watch(PODS, version, options or {}, self)

    def on_changes(self, changes):
        self.names += [change.object["metadata"]["name"] for change in changes]

    def on_expired(self):
        self.names.append(410)


@on_a_network
async def test_watchers_that_join_a_tree_of_relays_at_any_time_get_each_change_once(net):
    near, _ = await net.relay()
    clients = [net.client(near), net.client((await net.relay(near))[0])]
    names, versions, watchers = [f"p-{n}" for n in range(60)], [], []
    for index, name in enumerate(names):
        versions.append(net.registry.cache.version)
        since = index - index % 7
        watchers.append((Seen(clients[index % 2], versions[since]), names[since:]))
        await net.create(name)
        await asyncio.sleep(0.001 * (index % 3))
    await until(lambda: all(seen.names[-1:] == names[-1:] for seen, _ in watchers))
    assert [seen.names for seen, _ in watchers] == [expected for _, expected in watchers]
    assert net.watches == 1


@on_a_network
async def test_selectors_keep_watches_apart(net):
    client, version = net.client((await net.relay())[0]), net.registry.cache.version
    a, b, also_b = (Seen(client, version, {"fieldSelector": f"metadata.name={name}"}) for name in "abb")
    await until(lambda: net.watches == 2)
    await net.create("a", "b")
    await until(lambda: a.names and b.names and also_b.names)
    assert (a.names, b.names, also_b.names) == (["a"], ["b"], ["b"])


@on_a_network
async def test_only_a_watcher_that_is_behind_a_compaction_gets_410(net):
    client, early = net.client((await net.relay())[0]), net.registry.cache.version
    current = Seen(client, early)
    await net.create("a")
    await until(lambda: current.names)
    net.registry.cache.forget_history()
    net.registry.cache.disconnect_all()
    behind, ahead = Seen(client, early), Seen(client, early + 1000)
    await net.create("b")
    await until(lambda: "b" in current.names and behind.names and ahead.names)
    assert (current.names, behind.names, ahead.names) == (["a", "b"], [410], [410])


@on_a_network
async def test_an_informer_follows_a_restart_of_the_server(net):
    client = net.client((await net.relay())[0])
    await (informer := Informer(Context(client, client.clock, 0), PODS, unparsed, lambda *_: None)).start()
    await until(lambda: net.watches)
    net.registry.interrupt("killed")
    await client.call(requests.create(PODS, pod("a")))
    await until(lambda: list(informer.objects) == ["default/a"])


@on_a_network
async def test_clients_go_round_a_dead_relay_and_move_to_the_next(net):
    relay, stop = await net.relay()
    clients = [net.client(relay) for _ in range(3)]
    watchers = [Seen(client, net.registry.cache.version) for client in clients]
    await clients[0].call(requests.create(PODS, pod("a")))
    await stop()
    await clients[0].call(requests.create(PODS, pod("b")))
    await until(lambda: net.watches == 3)
    relay, _ = await net.relay()
    for client in clients:
        client.use_relay(relay)
    await net.create("c")
    await until(lambda: net.watches == 1 and all("c" in each.names for each in watchers))
    assert [each.names for each in watchers] == [["a", "b", "c"]] * 3


@on_a_network
async def test_a_cut_link_holds_back_its_own_component_only(net):
    relay, version = (await net.relay())[0], net.registry.cache.version
    link = Link(net.client(relay), net.clock)
    cut_off, other = Seen(link, version), Seen(net.client(relay), version)
    link.put(Condition(cut_off=True))
    for name in "ab":
        await net.create(name)
        await until(lambda: name in other.names)  # noqa: B023
    assert cut_off.names == []
    link.put(HEALTHY)
    await until(lambda: cut_off.names == ["a", "b"])


@on_a_network
async def test_a_write_that_waits_for_the_store_holds_up_no_other_clients_read(net):
    relay, _ = await net.relay()
    impair_store(net.registry, Condition(cut_off=True))
    write = net.client(relay).send(requests.create(PODS, pod("a")))
    await until(lambda: net.registry._writing)
    assert (await net.client(relay).call(Request("list", PODS)))["items"] == []
    assert not write.done()
    impair_store(net.registry, HEALTHY)
    assert (await write).code == 201


@on_a_network
async def test_a_relay_refuses_what_the_server_would(net):
    relay, _ = await net.relay()
    tokenless, _ = await net.relay(Endpoint(net.server.url, "wrong"))
    for endpoint, method, path, body, code in (
        (Endpoint(relay.url, "wrong"), "POST", framing.BATCH, [], 401),
        (tokenless, "POST", framing.BATCH, [], 401),
        (tokenless, "GET", f"{framing.WATCH}/pods?resourceVersion=1", None, 401),
        (relay, "POST", framing.BATCH, {"no": "list"}, 400),
        (relay, "GET", f"{framing.WATCH}/pods", None, 400),
        (relay, "GET", f"{framing.WATCH}/pods?resourceVersion=1&fieldSelector=x", None, 400),
    ):
        with pytest.raises(ApiError) as refused:
            await net.client(endpoint, endpoint).ask(method, path, body)
        assert refused.value.code == code


@pytest.mark.parametrize(
    ("setting", "placements", "cores", "relayed"),
    [
        ("auto", "aaaaaa", 16, ""),
        ("auto", "a" * 32, 2, ""),
        ("auto", "a" * 32, 16, "a"),
        ("auto", "ab" * 8 + "c", 16, "ab"),
        ("always", "ab", 1, "ab"),
        ("never", "a" * 32, 16, ""),
    ],
)
def test_relays_run_only_where_they_pay(setting, placements, cores, relayed):
    assert relayed_nodes(setting, list(placements), cores) == list(relayed)


@pytest.mark.parametrize(
    ("setting", "cores", "count"), [(None, 7, 0), (None, 8, 2), (None, 64, 4), (0, 64, 0), (3, 1, 3)]
)
def test_fronts_run_only_where_there_are_cores_for_them(setting, cores, count):
    assert fronts(setting, cores) == count
