"""Under load, SIGKILL the API server, etcd and a scheduler, 20 times each."""

import shutil
from collections.abc import Iterator

from emulator.runtime.access.kubeconfig import endpoint_in
from loadtest.chaos.soak import VICTIMS, Soak
from loadtest.harness.command import UNLIMITED
from loadtest.harness.figure import Figure
from loadtest.launch import cluster_up

LONG = True
ROUNDS = 20
PODS_A_SECOND = 25


def measure() -> Iterator[Figure]:
    if not shutil.which("etcd"):
        print("  skipped: etcd is not on PATH")
        return
    with cluster_up("--store", "etcd", "--set", "nodes.node.count=200", *UNLIMITED) as up:
        found = Soak(endpoint_in(up.kubeconfig).url, PODS_A_SECOND).run(VICTIMS * ROUNDS)
    yield Figure(f"writes acknowledged across {len(VICTIMS) * ROUNDS} kills", found.acknowledged, at_least=1)
    yield Figure("  of them, checked against a watch", found.watched, at_least=1)
    yield Figure("  lost", len(found.lost), at_most=0)
    yield Figure("pods bound twice", len(found.bound_twice), at_most=0)
    yield Figure("events missed or repeated without a 410", len(found.watch_errors), at_most=0)
    yield Figure("pods that never ran", len(found.never_ran), at_most=0)
