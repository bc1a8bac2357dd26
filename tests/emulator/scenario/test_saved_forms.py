"""Every reader gives the right values, however its file was saved."""

import codecs
import csv
import gzip
import io
import json

import pytest
import yaml

from emulator import InputError
from emulator.experiments.explain.pod import explain_pod
from emulator.experiments.sweep.study import plan_study
from emulator.runtime.access.kubeconfig import endpoint_in
from emulator.runtime.loading import load_scenario

ENCODINGS = {
    "plain": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "Windows-1252 and Ctrl-Z": lambda text: text.encode("cp1252") + b"\x1a",
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "blanks": lambda text: ("\n \n" + text.replace("\n", " \t\n\t\n")).encode(),
}


def quoted(value):
    if isinstance(value, dict):
        return {key: quoted(item) for key, item in value.items()}
    return list(map(quoted, value)) if isinstance(value, list) else str(value) if type(value) in (int, float) else value


def as_merge(text):
    first, *rest = yaml.safe_load(text).items()
    return f"<<: &first {json.dumps(dict([first]))}\n" + (yaml.safe_dump(dict(rest)) if rest else "")


YAML_FORMS = {
    "empty documents": lambda text: f"---\n# nothing\n---\n{{}}\n---\n{text}...\n---\n",
    "numbers quoted": lambda text: yaml.safe_dump(quoted(yaml.safe_load(text))),
    "merge key": as_merge,
    "JSON with tabs": lambda text: "\t" + json.dumps(yaml.safe_load(text), indent="\t"),
}


def in_a_list(text):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [None, yaml.safe_load(text)]})


def table(text, delimiter=",", cell=str, row=list, above="", **options):
    written = io.StringIO(above)
    written.seek(len(above))
    rows = csv.reader(text.splitlines(), delimiter="|" if text.startswith("JobID") else ",")
    csv.writer(written, delimiter=delimiter, **options).writerows(row([cell(each) for each in cells]) for cells in rows)
    return written.getvalue()


def decimal_comma(cell):
    return cell.replace(".", ",") if cell[:1].isdigit() else cell


def header_as_words(text):
    header, _, rest = text.partition("\n")
    return f"{header.replace('_', ' ').upper()}\n{rest}"


TABLE_FORMS = {
    "tabs": lambda text: table(text, "\t"),
    "all quoted": lambda text: table(text, quoting=csv.QUOTE_ALL),
    "sep= and decimal commas": lambda text: table(text, ";", decimal_comma, above="sep=;\n") + ";;;\n",
    "decimal commas between commas": lambda text: table(text, ",", decimal_comma),
    "a title": lambda text: table(text, above='Export, "March\n' + ",,\n" * 30),
    "columns reversed": lambda text: table(text, row=reversed),
    "an index column": lambda text: table(text, row=lambda cells: ["", *cells]),
    "header as words": header_as_words,
    "header repeated, and a comment": lambda text: text + "# the end\n" + text.partition("\n")[0],
}


def jobs(path):
    trace = load_scenario({"workloads": [{"name": "w", "trace": str(path)}]}).workloads[0].trace
    users = [(job.template or {}).get("metadata", {}).get("annotations", {}).get("schedlab/user") for job in trace]
    return [(*job[:5], user) for job, user in zip(trace, users, strict=True)]


def engine(name, path):
    return load_scenario({"schedulers": [{"name": "s", "engine": name, "config": str(path)}]}).schedulers[0]


def scenario_values(path):
    loaded = load_scenario(path)
    workload = loaded.workloads[0]
    return loaded.seed, loaded.warmup, [node.allocatable["cpu"] for node in loaded.nodes], workload.template


def kube_values(path):
    spec = engine("kube", path)
    return spec.config.max_backoff, spec.election.lease_duration


def explained(pods, config=None):
    return explain_pod("p", None, [pods], None, config, lambda _: None).outcome()["feasible"]


def node_of(requests):
    node = next(request.body for request in requests if request.resource == "nodes")
    return node["metadata"]["annotations"], node["spec"], node["status"]["daemonEndpoints"]


NODE = """\
apiVersion: v1
kind: Node
metadata: {name: a, annotations: {site: Zürich}}
spec: {unschedulable: true}
status: {daemonEndpoints: {kubeletEndpoint: {Port: 10250}}}
"""
NODE_VALUES = {"site": "Zürich"}, {"unschedulable": True}, {"kubeletEndpoint": {"Port": 10250}}
KUBE = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
podMaxBackoffSeconds: 25
leaderElection: {leaseDuration: 20s}
"""
VOLCANO = "actions: allocate\nschedulePeriod: 2.5\ntiers: [{plugins: [{name: gang}]}]\n"
YUNIKORN = "partitions: [{name: p, queues: [{name: café, maxapplications: 5, resources: {max: {vcore: 2.5}}}]}]\n"
HALF_A_CPU = {"cpu": 500, "memory": 3 * 2**29}

# Each is a sample, what reads it, and the values that it holds.
OBJECTS = {
    "scenario": (
        "seed: 7\nwarmup: 2.5\nnodes: [{name: a, count: 2, capacity: {cpu: 1.5}}]\n"
        "workloads: [{name: w, template: {metadata: {annotations: {by: Zoë}}, spec: {activeDeadlineSeconds: 9}}}]\n",
        scenario_values,
        (7, 2.5, [1500, 1500], {"metadata": {"annotations": {"by": "Zoë"}}, "spec": {"activeDeadlineSeconds": 9}}),
    ),
    "sweep": (
        "nodes: [{name: a, capacity: {cpu: 1}}]\nsweep: {title: Zoë, seeds: 2, vary: {nodes.a.count: [1, 3]}}\n",
        lambda path: ((s := plan_study(path)).title, list(s.seeds), [len(s.load(each).nodes) for each in s.points]),
        ("Zoë", [1, 2], [1, 3]),
    ),
    "manifest": (NODE, lambda path: node_of(load_scenario({"manifests": str(path)}).setup), NODE_VALUES),
    "folder": (NODE, lambda path: node_of(load_scenario({"manifests": str(path.parent)}).setup), NODE_VALUES),
    "timeline": (
        NODE,
        lambda path: node_of(load_scenario({"timeline": [{"at": 1, "apply": str(path)}]}).timeline[0].requests),
        NODE_VALUES,
    ),
    "add-on's kind": (
        "apiVersion: batch.volcano.sh/v1alpha1\nkind: Job\nmetadata: {name: j}\nspec:\n  minAvailable: 2\n"
        "  tasks: [{name: t, replicas: 3, template: {spec: {priority: 0, containers: [{name: c, image: i}]}}}]\n",
        lambda path: [
            (spec["minAvailable"], spec["tasks"][0]["replicas"], spec["tasks"][0]["template"]["spec"]["priority"])
            for spec in (r.body["spec"] for r in load_scenario({"manifests": str(path)}).setup if r.namespace)
        ],
        [(2, 3, 0)],
    ),
    "explain -f": (
        "apiVersion: v1\nkind: List\nitems:\n"
        "- {apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 1, pods: 9}}}\n"
        "- {apiVersion: v1, kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 2, pods: 9}}}\n"
        "- {apiVersion: v1, kind: Pod, metadata: {name: p},\n"
        "   spec: {priority: 0, containers: [{name: c, image: i, resources: {requests: {cpu: 1.5}}}]}}\n",
        explained,
        ["b"],
    ),
    "kube": (KUBE, kube_values, (25, 20)),
    "volcano": (VOLCANO, lambda path: ((c := engine("volcano", path).config).actions, c.period), (("allocate",), 2.5)),
    "yunikorn": (
        YUNIKORN,
        lambda path: ((r := engine("yarn", path).config.root.children["café"].rules).applications, r.maximum),
        (5, {"cpu": 2500}),
    ),
    "kueue": (
        "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nmanageJobsWithoutQueueName: true\n",
        lambda path: load_scenario({"kueue": str(path)}).setup[2].body["spec"]["kueue"]["manageJobsWithoutQueueName"],
        True,
    ),
}
KUBECONFIG = {
    "kubeconfig": (
        "current-context: é\nclusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\n"
        "users: [{name: u, user: {token: 123}}]\ncontexts: [{name: é, context: {cluster: c, user: u}}]\n",
        lambda path: ((found := endpoint_in(path)).url, found.token),
        ("https://127.0.0.1:1", "123"),
    )
}
TABLES = {
    "alibaba nodes": (
        "sn,cpu_milli,memory_mib,gpu,model\na,8000,1.5,2,K80\nb,4000,2,0,NaN\n",
        lambda path: [
            (node.name, node.allocatable, node.labels.get("alibabacloud.com/gpu-card-model"))
            for node in load_scenario({"nodes": [{"trace": str(path)}]}).nodes
        ],
        [
            ("a", {"pods": 110, "cpu": 8000, "memory": 3 * 2**19, "nvidia.com/gpu": 2000}, "K80"),
            ("b", {"pods": 110, "cpu": 4000, "memory": 2**21}, None),
        ],
    ),
    "alibaba pods": (
        "name,cpu_milli,memory_mib,num_gpu,creation_time,deletion_time\na,500,1536,0,1.125,3.5\nb,500,1536,0,2,NULL\n",
        jobs,
        [("a", 1.125, 2.375, HALF_A_CPU, 1, None), ("b", 2, None, HALF_A_CPU, 1, None)],
    ),
    "job CSV": (
        "name,submit,duration,tasks,cpu,memory,user\na,0.5,1.5h,2.0,0.5,1.5Gi,Zoë\n",
        jobs,
        [("a", 0.5, 5400, HALF_A_CPU, 2, "Zoë")],
    ),
    "sacct": (
        "JobID|User|Submit|Elapsed|AllocCPUS|NNodes|ReqMem\n7|Zoë|2024-03-01T10:00:00|00:01:40|1K|1K|1.5Gn\n",
        jobs,
        [("w-7", 0, 100, {"cpu": 1000, "memory": 3 * 2**29}, 1024, "Zoë")],
    ),
    "metric": (
        "time,value\n0,1.5\n30.5,2\n",
        lambda path: (
            (m := load_scenario({"metrics": [{"name": "m", "trace": str(path)}]}).metrics[0]).times,
            m.values,
        ),
        ((0, 30.5), (1.5, 2)),
    ),
    "catalogue": (
        "name,cpu,memory,price,spot_price,gpu\nsmall,0.5,1.5,1.125,0.25,0.0\n",
        lambda path: [
            tuple(each)[1:4]
            for each in load_scenario({"karpenter": {"trace": str(path)}}).settings["karpenter"].instance_types
        ],
        [(HALF_A_CPU | {"pods": 110, "ephemeral-storage": 20 * 2**30}, 1.125, 0.25)],
    ),
}
SWF = "; Zoë's log\n1 0 5 100.5 2 -1 -1 2 600 -1 1 7 1 -1 3 -1 -1 -1\n"
TEXTS = {
    "SWF": (SWF, jobs, [("w-1", 0, 100.5, {"cpu": 1000}, 2, "7")]),
    "SWF with decimal commas": (SWF.replace("100.5", '"100,5"'), jobs, [("w-1", 0, 100.5, {"cpu": 1000}, 2, "7")]),
    "slurm.conf": (
        'PartitionName=café MaxTime="30"\n',
        lambda path: engine("slurm", path).config.partitions["café"].max_time,
        1800,
    ),
    "lsb.queues": (
        'Begin Queue\nQUEUE_NAME = café\nPRIORITY = "30"\nEnd Queue\n',
        lambda path: engine("lsf", path).config.queues["café"].priority,
        30,
    ),
    "capacity-scheduler.xml": (
        '<?xml version="1.0" encoding="UTF-16"?>\n<configuration>\n'
        "<property><name>yarn.scheduler.capacity.root.queues</name><value>café</value></property>\n"
        '<property name="yarn.scheduler.capacity.root.café.capacity" value="100"/>\n</configuration>\n',
        lambda path: engine("yarn", path).config.root.children["café"].rules.guaranteed,
        1,
    ),
}


def check(folder, reader, saved_forms):
    _, read, values = reader
    for name, data in saved_forms.items():
        (path := folder / "sample.yaml").write_bytes(data)
        assert read(path) == values, name


def each_of(*readers):
    merged = {name: reader for each in readers for name, reader in each.items()}
    return pytest.mark.parametrize("reader", merged.values(), ids=merged)


@each_of(OBJECTS, KUBECONFIG, TABLES, TEXTS)
def test_a_file_reads_the_same_in_any_encoding(tmp_path, reader):
    check(tmp_path, reader, {name: encode(reader[0]) for name, encode in ENCODINGS.items()})


@each_of(OBJECTS, KUBECONFIG)
def test_yaml_reads_the_same_in_any_form(tmp_path, reader):
    forms = {name: form(reader[0]).encode() for name, form in YAML_FORMS.items()}
    if reader is OBJECTS["kube"]:
        del forms["numbers quoted"]  # kube-scheduler refuses them
    check(tmp_path, reader, forms)


@each_of(OBJECTS)
def test_an_object_reads_the_same_in_a_list(tmp_path, reader):
    check(tmp_path, reader, {"List": in_a_list(reader[0]).encode()})


@each_of(TABLES)
def test_a_table_reads_the_same_in_any_form(tmp_path, reader):
    check(tmp_path, reader, {name: form(reader[0]).encode() for name, form in TABLE_FORMS.items()})


@pytest.mark.parametrize(
    ("name", "key"), [("kube", "config.yaml"), ("volcano", "volcano-scheduler.conf"), ("yunikorn", "queues.yaml")]
)
def test_a_configuration_reads_the_same_from_its_config_map(tmp_path, name, key):
    config_map = yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "data": {key: OBJECTS[name][0]}})
    check(tmp_path, OBJECTS[name], {"alone": config_map.encode(), "listed": in_a_list(config_map).encode()})


@pytest.mark.parametrize("name", ["volcano", "yarn"])
def test_an_empty_mapping_is_a_configuration_of_defaults(tmp_path, name):
    (tmp_path / "config.yaml").write_text("{}\n")
    assert engine(name, tmp_path / "config.yaml").engine == name


def test_explain_reads_its_config_as_it_was_saved(tmp_path):
    (tmp_path / "pods.yaml").write_text(OBJECTS["explain -f"][0])
    config = KUBE + "profiles: [{plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}}]\n"
    (tmp_path / "config.yaml").write_bytes(in_a_list(config).encode("utf-16"))
    assert explained(tmp_path / "pods.yaml", tmp_path / "config.yaml") == ["a", "b"]


@each_of(OBJECTS, KUBECONFIG, TABLES, TEXTS)
def test_utf_16_without_its_mark_is_refused_by_name(tmp_path, reader):
    sample, read, _ = reader
    for encoding in ("utf-16-le", "utf-16-be"):
        (path := tmp_path / "sample.yaml").write_bytes(sample.encode(encoding))
        with pytest.raises(InputError, match=r"sample\.yaml(:\d+)?: not a text file, or its encoding is damaged"):
            read(path)
