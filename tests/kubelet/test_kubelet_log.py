"""What `--verbose` shows of the kubelets."""

import logging

from apiserver.model.kinds import PODS
from tests.support.builders import node, pod


def test_a_kubelet_logs_what_it_admits_rejects_starts_and_kills(make_cluster, caplog):
    caplog.set_level(logging.INFO, "schedlab")
    cluster = make_cluster()
    cluster.add(node("n1", cpu=1), pod("a", cpu=1), pod("b", cpu=1))
    cluster.bind("a", "n1"), cluster.bind("b", "n1")
    cluster.advance("10s")
    cluster.call("delete", PODS, "default", "a")
    cluster.advance("1m")
    container = pod("a")["spec"]["containers"][0]["name"]
    lines = [line.split(": ")[1] for line in caplog.messages if " kubelet: " in line]
    assert sorted(lines) == [
        "n1 admitted pod default/a",
        f"n1 is killing container {container} of pod default/a",
        "n1 rejected pod default/b",
        f"n1 started container {container} of pod default/a",
    ]
