import json

import pytest

from apiserver.model.input.fields import InputError
from emulator.experiments.explain.pod import explain_pod
from tests.support.builders import node, pod
from tests.support.schedulers.random_clusters import HOST, REQUIRED, ZONE


def explained(tmp_path, *objects, name="subject"):
    (file := tmp_path / "objects.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return explain_pod(name, None, [file], None, None, print)


WEB = {"matchLabels": {"app": "web"}}
APART = {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": WEB}]}}
SPREAD = [
    {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": WEB, "minDomains": 2}
]


@pytest.mark.parametrize(
    ("node_spec", "spec", "change"),
    [
        ({"unschedulable": True}, {}, "uncordon the node"),
        ({"taints": [{"key": "a", "value": "b", "effect": "NoSchedule"}]}, {}, "tolerate the taint a=b:NoSchedule"),
        ({}, {"nodeSelector": {"disk": "ssd"}}, "drop disk=ssd from its nodeSelector, or label the node so"),
        ({}, {"affinity": APART}, "make its required anti-affinity a preference, or move default/other"),
        ({}, {"topologySpreadConstraints": SPREAD}, f"raise maxSkew over {ZONE} from 1 to 2"),
    ],
)
def test_the_smallest_change_is_on_the_node_that_is_nearest_to_fitting(tmp_path, node_spec, spec, change):
    nodes = node("a-far", cpu=1, spec=node_spec), node("near", labels={ZONE: "a"}, spec=node_spec)
    labels = WEB["matchLabels"]
    others = pod("other", on="near", labels=labels), pod("another", on="a-far", labels=labels)
    best = explained(tmp_path, *nodes, *others, pod("subject", cpu=2, labels=labels, spec=spec)).remedies[0]
    assert (best.node, [each.text for each in best.changes]) == ("near", [change])


def test_a_mistyped_pod_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match=r"there is no pod subjcet\. Did you mean default/subject\?"):
        explained(tmp_path, pod("subject"), name="subjcet")
