"""What pods ask of GPUs and what nodes have, in each vendor's words."""

import pytest

from apiserver.model.core.gpu_allocation import choose, named_shares
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import parse_pod

GPU = "nvidia.com/gpu"
HAMI, VOLCANO, KOORDINATOR = "nvidia.com/", "volcano.sh/vgpu-", "koordinator.sh/"


def under(prefix, **amounts):
    return {prefix + name.replace("_", "-"): amount for name, amount in amounts.items()}


def pod_of(*requests, init=(), annotations=None):
    spec = {
        "nodeName": "n",
        "containers": [{"resources": {"requests": each}} for each in requests],
        "initContainers": [{"resources": {"requests": each}} for each in init],
    }
    return parse_pod({"metadata": {"name": "p", "annotations": annotations}, "spec": spec})


def node_of(sizes, **metadata):
    return parse_node({"metadata": {"name": "n", **metadata}, "status": {"capacity": sizes, "allocatable": sizes}})


def shares_of(pod):
    """Return what the pod gets of two empty devices of 16000 MiB."""
    gpus = node_of({GPU: 2}, labels={"nvidia.com/gpu.memory": "16000"}).gpus
    return list(choose(pod.shape.gpu, gpus, [1000, 1000]))


@pytest.mark.parametrize(
    ("requests", "thousandths"),
    [
        ({GPU: 2}, [1000, 1000]),
        ({"schedlab/gpu-milli": 250}, [250]),
        ({"schedlab/gpu-milli": 250, GPU: 2}, [250, 250]),
        (under(HAMI, gpumem=4000), [250]),
        (under(HAMI, gpu=2, gpumem=4000, gpucores=30), [300, 300]),
        (under(HAMI, gpu=1, gpumem_percentage=50), [500]),
        (under(HAMI, gpu=1, gpumem=4000, gpumem_percentage=50), [250]),
        (under(HAMI, gpu=1, gpucores=30), [1000]),
        (under(HAMI, gpu=1, gpumem=16001), []),
        (under(VOLCANO, number=1), [1000]),
        (under(VOLCANO, number=2, memory=8000, cores=10), [500, 500]),
        (under(VOLCANO, number=1, memory_percentage=20), [200]),
        (under(KOORDINATOR, gpu=50), [500]),
        (under(KOORDINATOR, gpu_core=50, gpu_memory_ratio=60), [600]),
        (under(KOORDINATOR, gpu_core=200, gpu_memory_ratio=200), [1000, 1000]),
        (under(KOORDINATOR, gpu_core=10, gpu_memory="4000Mi"), [250]),
        (under(KOORDINATOR, gpu_memory_ratio=80) | {KOORDINATOR + "gpu.shared": 2}, [400, 400]),
    ],
)
def test_each_vendors_request_is_a_share_of_devices(requests, thousandths):
    pod = pod_of(requests)
    assert [milli for _, milli in shares_of(pod)] == thousandths
    assert pod.shape.requests.keys() == {"pods", GPU}


def test_containers_may_share_a_device_and_an_init_container_counts_only_if_it_is_larger():
    def milli(amount):
        return {"schedlab/gpu-milli": amount}

    assert shares_of(pod_of(milli(300), milli(600), init=[milli(800)])) == [(0, 600), (0, 300)]
    assert shares_of(pod_of(milli(600), milli(600))) == [(0, 600), (1, 600)]
    assert shares_of(pod_of(milli(300), init=[{GPU: 1}])) == [(0, 1000)]


@pytest.mark.parametrize(
    ("sizes", "annotations", "healthy", "mebibytes"),
    [
        ({GPU: 2, HAMI + "gpumem": 48000}, {}, (True, True), 24000),
        ({GPU: 2}, {"schedlab/failed-gpus": "0, x"}, (False, True), 0),
        (
            {GPU: 20},
            {"hami.io/node-nvidia-register": "GPU-a,10,8000,100,NVIDIA-T4,0,true:GPU-b,10,8000,100,NVIDIA-T4,0,false:"},
            (True, False),
            8000,
        ),
        ({GPU: 1}, {"hami.io/node-nvidia-register": "[not JSON"}, (True,), 0),
        (
            under(VOLCANO, number=4),
            {"volcano.sh/node-vgpu-register": "GPU-a,2,16384,NVIDIA,true,mps:GPU-b,2,16384,NVIDIA,true,mps"},
            (True, True),
            16384,
        ),
        (under(VOLCANO, number=20, memory=32000), {}, (True, True), 16000),
        (under(KOORDINATOR, gpu_core=200, gpu_memory_ratio=200, gpu_memory="32Gi"), {}, (True, True), 16384),
    ],
)
def test_each_vendors_node_has_devices(sizes, annotations, healthy, mebibytes):
    node = node_of(sizes, annotations=annotations)
    assert (node.gpus.healthy, node.gpus.mebibytes) == (healthy, mebibytes)
    assert node.allocatable == {GPU: 1000 * sum(healthy)}


@pytest.mark.parametrize(
    ("annotations", "shares"),
    [
        ({"volcano.sh/vgpu-ids-new": "GPU-b,NVIDIA,4000,0:"}, ((1, 250),)),
        ({"volcano.sh/vgpu-ids-new": "GPU-z,NVIDIA,4000,0:"}, ()),
        ({"scheduling.koordinator.sh/device-allocated": '{"gpu":[{"minor":1,"resources":{}}]}'}, ((1, 250),)),
        ({"schedlab/gpu-devices": "1:1"}, ((1, 250),)),
        ({"schedlab/gpu-devices": "7"}, ()),
        ({"schedlab/gpu-devices": "0,1"}, ()),
        ({"schedlab/gpu-devices": "first"}, ()),
    ],
)
def test_a_bound_pod_names_its_device_but_not_the_size_of_its_share(annotations, shares):
    registered = "GPU-a,10,16000,NVIDIA,true,hami-core:GPU-b,10,16000,NVIDIA,true,hami-core:"
    node = node_of(under(VOLCANO, number=20), annotations={"volcano.sh/node-vgpu-register": registered})
    assert named_shares(pod_of(under(VOLCANO, memory=4000), annotations=annotations), node.gpus) == shares
