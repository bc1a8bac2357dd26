"""An operator's work grows in line with the number of its object's pods."""

import sys
from pathlib import Path

import pytest

from apiserver.model.kinds import PODS
from emulator import addons
from emulator.addons.kuberay.clusters import RayClusterController
from tests.support.apps import pool, ready
from tests.support.operators import lws, ray_cluster

ADD_ONS = str(Path(addons.__file__).parent)
LIMITED = {"controllerManager": {"qps": 20, "burst": 1}}


@pytest.mark.parametrize(
    "make", [lambda pods: ray_cluster(pods - 1), lambda pods: lws(pods // 2, 2)], ids=["ray", "lws"]
)
def test_four_times_the_pods_take_about_four_times_the_calls(start, make):
    def calls_for(pods):
        calls = 0

        def count(frame, event, _):
            nonlocal calls
            calls += event == "call" and frame.f_code.co_filename.startswith(ADD_ONS)

        cluster = start(nodes=[pool(3, cpu=64)], controlPlane=LIMITED)
        cluster.add(make(pods))
        sys.setprofile(count)
        try:
            cluster.advance("2m")
        finally:
            sys.setprofile(None)
        assert len(ready(cluster)) == pods
        return calls

    large, small = calls_for(80), calls_for(20)
    assert large < 5 * small


def test_workers_beyond_the_operators_burst_are_all_made_by_one_sync(start, monkeypatch):
    asked, create_pods = [], RayClusterController.create_pods

    async def counting(self, owner, pods):
        asked.append(len(pods))
        await create_pods(self, owner, pods)

    monkeypatch.setattr(RayClusterController, "create_pods", counting)
    cluster = start(ray_cluster(230), controlPlane=LIMITED)
    assert asked == [1, 230] and len(cluster.list(PODS)) == 231
