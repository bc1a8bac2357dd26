"""An etcd as a user runs one, on a port, and etcdctl."""

import subprocess
from contextlib import contextmanager

from emulator.runtime.system.children import Child, running
from emulator.runtime.system.ports import free_urls
from tests.support.commands import eventually
from tests.support.needs import program


@contextmanager
def users_etcd(folder, *flags, scheme="http", data="data"):
    client, peer = free_urls(2)
    client, log = client.replace("http", scheme), folder / "users-etcd.log"
    command = [
        *(program("etcd"), "--name=schedlab", f"--data-dir={folder / data}", "--max-txn-ops=256"),
        *(f"--listen-client-urls={client}", f"--advertise-client-urls={client}", f"--listen-peer-urls={peer}"),
        *(f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=schedlab={peer}"),
        *("--heartbeat-interval=20", "--election-timeout=200", *flags),
    ]
    with running(Child("etcd", command, log)) as child:
        eventually(lambda: child.failure() or "ready to serve client requests" in log.read_text())
        assert not child.failure()
        yield client


def etcdctl(url, *arguments, given=None):
    return subprocess.run([program("etcdctl"), f"--endpoints={url}", *arguments], input=given, capture_output=True)
