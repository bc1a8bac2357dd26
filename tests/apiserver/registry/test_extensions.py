"""Kinds and admission plugins that are written outside the packages, and a registry without any add-on."""

from contextlib import closing

import pytest

from apiserver.client.clocks.virtual import VirtualLoop
from apiserver.model import fast_paths, requests
from apiserver.model.apis.definitions import definition
from apiserver.model.errors import ApiError
from apiserver.model.kinds import JOBS, KINDS, PODS, bundled_kind
from apiserver.model.objects import merge_patch
from apiserver.model.requests import Request
from apiserver.registry.admission.refusal import ForbiddenError
from apiserver.registry.extension import AdmissionPlugin, Extension
from apiserver.registry.offline import admitted
from apiserver.registry.printers.columns import NAME, Row, number
from apiserver.registry.registry import Registry
from apiserver.registry.state.head import MAX_OBJECT_BYTES
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.problems import check_range
from apiserver.storage.memory import MemoryStore
from emulator.addons.built_in import BUILT_IN
from tests.support.builders import pod

WIDGETS = "widgets.example.com"
WIDGET = Strategy(
    bundled_kind(definition(WIDGETS, "Widget", "v1")),
    defaults=lambda widget: {**widget, "spec": {"size": 1, **widget.get("spec", {})}},
    validate=lambda widget, old: check_range(widget["spec"], "size", "spec", 1, 9),
    idle_fields=("colour",),
    columns=(NAME, number("Size", "spec.size")),
)
SPEC = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "task"}]}


def widget(name, **spec):
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec}


def served(extension, *batch):
    """Return a new registry and its replies to the requests."""
    replies = []
    with closing(VirtualLoop()) as loop:
        registry = Registry(MemoryStore(), loop.clock(), extension=extension)

        async def send():
            await registry.open()
            replies.extend(await registry.handle(list(batch)))

        with loop.running():
            registry.clock.spawn(send())
        loop.run()
    return registry, replies


def test_a_strategy_gives_a_new_kind_its_defaults_checks_warnings_generations_and_columns():
    registry, (plain, too_big, coloured, grown) = served(
        Extension((WIDGET,)),
        requests.create(WIDGETS, widget("plain")),
        requests.create(WIDGETS, widget("big", size=10)),
        requests.create(WIDGETS, widget("red", colour="red")),
        Request("patch", WIDGETS, "default", "plain", {"spec": {"size": 2}}),
    )
    assert (plain.code, plain.body["spec"]) == (201, {"size": 1})
    assert too_big.code == 422
    assert "spec.size: Invalid value: 10: must be between 1 and 9" in too_big.body["message"]
    assert coloured.warnings == ("spec.colour has no effect here",)
    assert grown.body["metadata"]["generation"] == 2
    columns = registry.strategy_of(registry.kinds[WIDGETS]).columns_for("v1")
    assert [column.cell(Row(grown.body, 0)) for column in columns] == ["plain", 2]


def test_the_offline_checker_takes_the_same_extension():
    assert admitted([widget("a")], Extension((WIDGET,)))[0]["spec"] == {"size": 1}
    with pytest.raises(ApiError, match="must be between 1 and 9"):
        admitted([widget("a", size=0)], Extension((WIDGET,)))


def test_a_plugin_sees_every_pod_though_the_pods_are_alike():
    def refuse_by_name(head, write):
        if write.new["metadata"]["name"] == "b":
            raise ForbiddenError("no b")

    extension = Extension(admission=(AdmissionPlugin((PODS,), admit=refuse_by_name),))
    _, replies = served(extension, *(requests.create(PODS, pod(name)) for name in "abc"))
    assert [reply.code for reply in replies] == [201, 403, 201]


@pytest.mark.parametrize(("extension", "is_suspended"), [(BUILT_IN.extension, True), (Extension(), False)])
def test_only_with_its_add_on_does_kueue_suspend_a_job(extension, is_suspended):
    metadata = {"name": "a", "labels": {"kueue.x-k8s.io/queue-name": "q"}}
    _, (job,) = served(extension, requests.create(JOBS, {"metadata": metadata, "spec": {"template": {"spec": SPEC}}}))
    assert job.body["spec"]["suspend"] is is_suspended


def test_the_add_ons_bring_all_the_kinds_that_are_not_kubernetes_own():
    assert served(Extension())[0].kinds.keys() == {*KINDS, "workloads.scheduling.k8s.io"}
    assert served(BUILT_IN.extension)[0].kinds.items() >= BUILT_IN.kinds.items() > KINDS.items()


def test_a_kind_cannot_have_two_strategies():
    with pytest.raises(ValueError, match="two strategies are given for pods"):
        served(Extension((Strategy(KINDS[PODS]),)))


@pytest.mark.parametrize("switch", ["", "1"])
def test_a_pod_that_is_too_large_is_refused_after_a_small_one_of_its_kind(monkeypatch, switch):
    monkeypatch.setenv(fast_paths.VARIABLE, switch)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "1", "controller": True}
    small = {"metadata": {"name": "a", "labels": {"job-name": "a"}, "ownerReferences": [owner]}, "spec": SPEC}
    large = merge_patch(
        small, {"metadata": {"name": "b", "ownerReferences": [owner | {"uid": "x" * MAX_OBJECT_BYTES}]}}
    )
    _, replies = served(BUILT_IN.extension, requests.create(PODS, small), requests.create(PODS, large))
    assert [reply.code for reply in replies] == [201, 413]
