"""What every store promises, checked against the memory store and a real etcd; then what only etcd can show."""

import asyncio
import os
from contextlib import asynccontextmanager
from functools import partial, wraps
from urllib.parse import urlsplit

import aetcd
import pytest
from msgspec import msgpack

from apiserver.model.change import Change
from apiserver.storage.etcd import EtcdStore
from apiserver.storage.memory import MemoryStore, NullStore
from apiserver.storage.store import FullSnapshot, Group, StoreError, StoreRefusedError
from emulator.runtime.system.ports import free_urls
from tests.support.etcd import etcdctl, users_etcd


def in_a_loop(test):
    @wraps(test)
    def run(*arguments, **keywords):
        asyncio.run(test(*arguments, **keywords))

    return run


def change(name, version, type_="ADDED", padding=0):
    obj = {"metadata": {"name": name, "resourceVersion": str(version)}, "padding": "x" * padding}
    return Change(type_, "pods", name, obj, version, encoded=msgpack.encode(obj))


def gang(size=500):
    return [change(f"member-{index}", index + 1, padding=1000) for index in range(size)]


async def write(store, *units):
    """Write a group, and return the error if there is one."""
    done = asyncio.get_running_loop().create_future()
    store.write(Group(list(units), units[-1][-1].version), done.set_result)
    return await done


def contents(snapshot):
    return {obj["metadata"]["name"]: int(obj["metadata"]["resourceVersion"]) for _, obj in snapshot.objects}


@asynccontextmanager
async def opened(make):
    store = make()
    try:
        yield store, await store.open()
    finally:
        await store.close()


@pytest.fixture
def prefix():
    return f"/test/{os.urandom(4).hex()}"


@pytest.fixture
def make_etcd(etcd_url, prefix):
    return partial(EtcdStore, etcd_url, prefix)


@pytest.fixture
def raw(etcd_url):
    return partial(aetcd.Client, "127.0.0.1", urlsplit(etcd_url).port, options={"grpc.enable_http_proxy": 0})


@pytest.fixture(params=["memory", "etcd"])
def make(request):
    """Return a factory whose stores all share the same data."""
    memory = MemoryStore()
    return (lambda: memory) if request.param == "memory" else request.getfixturevalue("make_etcd")


@in_a_loop
async def test_a_new_store_is_empty(make):
    async with opened(make) as (_, snapshot):
        assert snapshot == (0, [])


@in_a_loop
async def test_a_group_leaves_the_last_state_of_each_object(make):
    async with opened(make) as (store, _):
        units = [change("a", 1)], [change("b", 2)], [change("a", 3, "MODIFIED")], [change("b", 4, "DELETED")]
        assert await write(store, *units) is None
    async with opened(make) as (_, snapshot):
        assert snapshot == (4, [("pods", change("a", 3).object)])  # the version of a deletion is kept too


@in_a_loop
async def test_a_key_that_changes_twice_in_a_group_is_put_once(make_etcd, raw, prefix):
    async with opened(make_etcd) as (store, _), raw() as client:
        assert await write(store, [change("a", 1)], [change("a", 2, "MODIFIED")]) is None
        assert (await client.get(f"{prefix}/objects/pods/a".encode())).version == 1


@pytest.mark.parametrize("unit", [gang(), [change(f"big-{n}", n + 1, padding=1_000_000) for n in range(3)]])
@in_a_loop
async def test_a_unit_past_etcds_limits_is_stored(make, unit):
    async with opened(make) as (store, _):
        assert await write(store, unit) is None
    async with opened(make) as (_, snapshot):
        assert contents(snapshot) == {each.key: each.version for each in unit}


@pytest.mark.parametrize(("options", "transactions"), [({}, 8), ({"max_operations": 256}, 4)])
@in_a_loop
async def test_a_thousand_writes_take_as_few_transactions_as_etcd_allows(make_etcd, raw, prefix, options, transactions):
    async with opened(partial(make_etcd, **options)) as (store, _), raw() as etcd:
        await write(store, *([change(f"p-{n}", n + 1)] for n in range(1000)))
        stored = list(await etcd.get_prefix(f"{prefix}/objects/pods/".encode()))
        assert (len(stored), len({item.mod_revision for item in stored})) == (1000, transactions)
        assert msgpack.decode(stored[0].value) == change("p-0", 1).object


@in_a_loop
async def test_a_gang_of_500_is_all_there_or_all_absent_wherever_its_writer_dies(etcd_url, prefix):
    class Dying(EtcdStore):
        """The real store, cut short after a given number of transactions."""

        left = 0

        async def _transact(self, writes):
            self.left -= 1
            if self.left < 0:
                raise StoreError("died")
            await super()._transact(writes)

    sizes, error = [], True
    while error:
        where = f"{prefix}/{len(sizes)}"
        async with opened(partial(Dying, etcd_url, where)) as (store, _):
            store.left = len(sizes)
            error = await write(store, gang())
        async with opened(partial(EtcdStore, etcd_url, where)) as (_, snapshot):
            sizes.append(len(snapshot.objects))
            assert snapshot.version == sizes[-1]
    assert sizes == sorted(sizes)
    assert set(sizes) == {0, 500}
    assert min(sizes.count(0), sizes.count(500)) > 3  # the writer died while staging, and while applying


@in_a_loop
async def test_a_gang_that_a_full_etcd_has_cut_short_is_read_whole(tmp_path):
    with users_etcd(tmp_path, "--quota-backend-bytes=2500000") as url:
        members = [change(f"member-{index}", index + 1, padding=3000) for index in range(500)]
        async with opened(partial(EtcdStore, url)) as (store, _):
            await store._stage({f"/schedlab/objects/pods/{each.key}".encode(): each.as_msgpack for each in members}, {})
            while not etcdctl(url, "put", "/other", given=b"x" * 500_000).returncode:
                pass
        async with opened(partial(EtcdStore, url)) as (store, snapshot):
            assert (type(snapshot), len(snapshot.objects)) == (FullSnapshot, 500)
            assert "is full" in str(await write(store, [change("member-0", 501, "DELETED")]))  # it would be restored


@in_a_loop
async def test_a_newer_format_is_refused_and_nothing_is_written(make_etcd, raw, prefix):
    async with raw() as etcd:
        await etcd.put(f"{prefix}/format".encode(), b"3")
        with pytest.raises(StoreRefusedError, match="holds data of format 3, and this release reads format 2"):
            async with opened(make_etcd):
                pass
        assert [(item.value, item.version) for item in await etcd.get_prefix(prefix.encode())] == [(b"3", 1)]


@in_a_loop
async def test_a_second_writer_waits_takes_over_and_fences_the_first(make_etcd, raw, prefix):
    loop = asyncio.get_running_loop()
    waiting, deposed = loop.create_future(), loop.create_future()
    async with opened(partial(make_etcd, on_takeover=deposed.set_result)) as (first, _), raw() as etcd:
        second = make_etcd(say=waiting.set_result)
        opening = asyncio.create_task(second.open())
        assert "Waiting to take over" in await waiting
        assert await write(first, [change("early", 1)]) is None
        await etcd.delete(f"{prefix}/holder".encode())  # as etcd does when the lease runs out
        assert contents(await opening) == {"early": 1}
        assert isinstance(await write(first, [change("late", 2)]), StoreRefusedError)
        assert "taken over" in str(await deposed)
        with pytest.raises(StoreRefusedError):
            await first.open()
        assert contents(await second.open()) == {"early": 1}
        await second.close()


@in_a_loop
async def test_an_endpoint_that_is_down_is_passed_over(etcd_url, prefix):
    (down,) = free_urls(1)
    async with opened(partial(EtcdStore, f"{down},{etcd_url}", prefix)) as (store, _):
        assert await write(store, [change("a", 1)]) is None
    with pytest.raises(StoreError, match="does not answer"):
        async with opened(partial(EtcdStore, down, prefix)):
            pass


@in_a_loop
async def test_etcd_is_compacted(make_etcd, raw, prefix):
    async with opened(partial(make_etcd, compact_seconds=0.05)) as (store, _), raw() as etcd, asyncio.timeout(60):
        await write(store, [change("a", 1)])
        key = f"{prefix}/objects/pods/a".encode()
        then = aetcd.rpc.RangeRequest(key=key, revision=(await etcd.get(key)).mod_revision)
        await write(store, [change("a", 2, "MODIFIED")])
        with pytest.raises(aetcd.rpc.AioRpcError, match="compacted"):
            while await etcd.kvstub.Range(then):
                await asyncio.sleep(0.05)


@in_a_loop
async def test_a_store_that_keeps_nothing_refuses_to_be_read_again():
    store, answers = NullStore(), []
    assert await store.open() == (0, [])
    store.write(Group([[change("a", 1)]], 1), answers.append)
    assert answers == [None]
    with pytest.raises(StoreRefusedError, match="cannot restart"):
        await store.open()
