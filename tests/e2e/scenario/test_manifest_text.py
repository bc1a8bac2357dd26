"""YAML means to schedlab what it means to the real kubectl."""

import json
import subprocess

from apiserver.model.input.yaml_text import format_document, parse_documents
from tests.support.emulator.manifest_text import bodies, load
from tests.support.needs import program

SCALARS = """
    no No NO nO on off y N yes true False ~ null nULL 1e3 1E+3 1.5e3 1e003 1e18 1e100 1e400 1e-400 1e
    0e0 010 -010 08 09.5 00 0_8 0o10 0O10 0x1F 0X1F -0x1F 0x 0b11 0B11 1_000 _1 1:30
    190:20:30.15 1.10 1.0 1. .5 -.5 ._5 +1 -0 ++1 1.2.3 2024-01-01 =
""".split()  # noqa: SIM905
TRAPS = [
    *SCALARS,
    *(
        f"{{{key}: a}}"
        for key in (*SCALARS, "1e6", "1000000.5", "3.14159265358979")
        if key not in ("~", "null", "1e100")
    ),
    *("'no'", '"010"', "!!str 10", "!!int '10'", "!!float 1", "!!bool 'yes'", "!!null ''", "!!binary aGk=", "!own 10"),
    *("{a: 1, <<: {a: 2}}", "{<<: {a: 2}, a: 1}", "{<<: [{a: 1}, {a: 2, on: 3}]}", "{<<: {a: 1, b: 1}, <<: {b: 2}}"),
    *("{'<<': {a: 1}}", "[&keys {no: 1}, *keys, {<<: *keys}]", "|\n    kept  \n    lines", ">-\n    folded\n    lines"),
]
DEFINITION = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.com}
spec: {group: example.com, scope: Cluster, names: {plural: things, kind: Thing}, versions: [{name: v1, served: true, storage: true}]}
"""  # noqa: E501
THING = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\nspec:\n"


def by_kubectl(text):
    command = [program("kubectl"), "label", "--local", "--kubeconfig=/dev/null", "-f", "-", "a=b", "-o", "json"]
    return json.loads(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)


def test_yamls_traps_read_as_the_real_kubectl_reads_them(tmp_path):
    text = THING + "".join(f"  - {trap}\n" for trap in TRAPS)
    ours = bodies(load(tmp_path, f"{DEFINITION}---\n{text}"), "things.example.com")[0]["spec"]
    for trap, mine, theirs in zip(TRAPS, ours, by_kubectl(text)["spec"], strict=True):
        assert (trap, json.dumps(mine, sort_keys=True)) == (trap, json.dumps(theirs, sort_keys=True))


def test_text_that_is_written_as_yaml_reads_back_as_text():
    thing = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}}
    thing["spec"] = {text: text for text in SCALARS}
    assert parse_documents(format_document(thing), "saved")[0].as_object() == thing
    assert by_kubectl(format_document(thing))["spec"] == thing["spec"]
