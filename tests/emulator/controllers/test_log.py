"""What `--verbose` shows of the controllers."""

import logging
import re

from apiserver.model.kinds import DEPLOYMENTS, NODES
from tests.support.apps import SCHEDULER, deployment, pool


def test_each_controller_logs_its_actions_under_upstreams_name(make_cluster, caplog):
    caplog.set_level(logging.INFO, "schedlab")
    cluster = make_cluster(nodes=[pool(2, cpu=1)], schedulers=SCHEDULER, manifests=[deployment("web", 2)])
    cluster.advance("10s")
    cluster.call("patch", NODES, "", "n-0", {"metadata": {"annotations": {"schedlab/fault": "node-down"}}})
    cluster.advance("10m")
    cluster.call("delete", DEPLOYMENTS, "default", "web")
    cluster.advance("10s")
    for line in (
        r"deployment-controller: scaled replica set web-\w+ from 0 to 2",
        r"replicaset-controller: created pods default/web-",
        r"node-lifecycle-controller: marked node n-0 Unknown",
        r"node-lifecycle-controller: setting the condition taints of node n-0 to .*/unreachable:NoExecute",
        r"taint-eviction-controller: evicting pod default/web-\S+ from node n-0",
        r"garbage-collector-controller: deleting pods default/web-",
    ):
        assert re.search(line, caplog.text), line
