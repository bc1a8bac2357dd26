"""`Cluster`: a whole cluster on the virtual clock, which a test or a notebook steps and inspects."""

import builtins
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any, Self, Unpack

from apiserver.client.clocks.virtual import StuckError
from apiserver.model.input.fields import Field, InputError, suggestion
from apiserver.model.input.yaml_text import parse_documents
from apiserver.model.kinds import EVENTS, NODES, PODS, Kind, kind_called
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import ObjectId, Reply, Request, object_id
from apiserver.model.run_errors import RunError
from emulator.api.arguments import Code, Overrides, assignments, listed, plain, plain_scenario, warn
from emulator.api.cluster_objects import NodeView, PodSettings, PodView, job_of, node_object, pod_objects
from emulator.api.cluster_settings import NODE_CAPACITY, Plugins, config_with, overrides_for
from emulator.api.results import Answer, Result
from emulator.runtime.loading import add_ons_of, load_scenario
from emulator.runtime.virtual.run import VirtualCluster
from emulator.scenario.loading import ScenarioLike
from emulator.scenario.objects.reapplying import patch_for
from emulator.scenario.sections.manifests import read_manifests
from emulator.scenario.source import Source

_PATIENCE = "1h"
_PODS_DESCRIBED = 10


class Cluster:
    """The API server, schedulers, controllers and kubelets of a run. Time passes only when a method advances it."""

    def __init__(
        self,
        scenario: ScenarioLike | None = None,
        *,
        nodes: Any = None,
        engine: Code | None = None,
        plugins: Plugins = (),
        config: Any = None,
        model: Code | None = None,
        replicas: Any = None,
        seed: Any = None,
        overrides: Overrides = (),
    ) -> None:
        """Start the scenario, which by default has one kube scheduler and nothing else.

        `nodes` is a count, a pool or a list of pools. `engine`, `plugins`, `config` and `replicas` are those of the
        first scheduler.
        """
        given = plain_scenario({} if scenario is None else scenario)
        changes = [*assignments(overrides_for(nodes, engine, config, model, replicas)), *assignments(overrides, seed)]
        loaded = load_scenario(given, changes, open_to_clients=True)
        if plugins:
            if not loaded.schedulers:
                raise InputError("plugins: the scenario has no scheduler")
            changes += assignments({"schedulers.0.config": config_with(plugins, loaded.document["schedulers"][0])})
            loaded = load_scenario(given, changes, open_to_clients=True)
        warn(*loaded.warnings)
        self._source = Source(Path(), dict(loaded.kinds), add_ons_of(loaded).manifest_rules)
        self._scheduler = next((each.name for each in loaded.schedulers), None)
        self._virtual, self._numbers = VirtualCluster(loaded), count()
        self._applied: dict[ObjectId, Obj] = {}
        self._ended = ""  # why the cluster can go no further

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Cluster at {self.now:g} s: {len(self._stored(NODES))} nodes, {len(self._stored(PODS))} pods>"

    def close(self) -> None:
        self._ended = "is closed"
        if not self._virtual.loop.is_closed():
            self._virtual.close()

    # Changing the cluster

    def add_node(
        self, name: str, *, labels: Mapping[str, Any] | None = None, taints: Sequence[Obj] = (), **capacity: Any
    ) -> None:
        """Add a node. The other keywords are its capacity, such as `cpu`, `memory`, `gpu` and `pods`."""
        amounts = plain(NODE_CAPACITY | {"pods": 110} | capacity, name)
        self._write([node_object(name, amounts, plain(labels, "labels"), listed(taints, "taints"))], f"node {name}")

    def add_pod(self, name: str | None = None, **settings: Unpack[PodSettings]) -> str:
        """Add a pod, and return its key. The default names are pod-0, pod-1 and so on."""
        *needed, pod = self._pod_objects(name := name or f"pod-{next(self._numbers)}", settings)
        self.apply(*needed)
        self._write([pod], f"pod {name}")
        return self.pod(f"{pod['metadata']['namespace']}/{name}").key

    def add_pods(self, number: int, **settings: Unpack[PodSettings]) -> builtins.list[str]:
        return [self.add_pod(**settings) for _ in range(number)]

    def add_job(self, name: str, tasks: int = 1, *, gang: bool = False, **settings: Unpack[PodSettings]) -> None:
        """Add a Job, whose controller will create `tasks` such pods."""
        *needed, pod = self._pod_objects(name, settings)
        self.apply(*needed)
        self._write([job_of(pod, plain(tasks, "tasks"), gang)], f"job {name}")

    def apply(self, *manifests: Any) -> None:
        """Create or update objects as `kubectl apply` does. Each argument is an object, YAML text or a path."""
        self._write([each for given in manifests for each in listed(given, "apply")], "apply", may_exist=True)

    def patch(self, kind: str, name: str, changes: Mapping[str, Any]) -> None:
        """Change an object with a merge patch."""
        self._checked(Request("patch", *self._address(kind, name), plain(changes, "changes")), f"{kind} {name}")

    def delete(self, kind: str, name: str) -> None:
        """Delete an object. A pod that runs goes once its kubelet has stopped it."""
        options = {"propagationPolicy": "Background"}
        self._checked(Request("delete", *self._address(kind, name), options), f"{kind} {name}")

    # Passing time

    @property
    def now(self) -> float:
        """The emulated seconds since the start."""
        return self._virtual.loop.now

    def advance(self, duration: Any) -> None:
        """Let this much time pass: seconds, a timedelta, or text such as `5m`."""
        self._run(self._after(duration, "duration"))

    def step(self, within: Any = _PATIENCE) -> builtins.list[PodView]:
        """Advance to the next instant at which a pod appears, or its node, phase or message changes.

        Return those pods, or an empty list if none has changed `within` this time.
        """
        before = {key: PodView.of(obj) for key, obj in self._stored(PODS).items()}

        def changed() -> builtins.list[PodView]:
            written = ((before.get(key), obj) for key, obj in self._stored(PODS).items())
            return [new for old, obj in written if not (old and old.raw is obj) and (new := PodView.of(obj)) != old]

        self._run_until(changed, self._after(within, "within"))
        self._run(self.now)
        return [PodView.of(deepcopy(each.raw)) for each in changed()]

    def run_until(self, condition: Callable[[], object], within: Any = _PATIENCE) -> None:
        """Advance to the first instant at which the condition holds. Raise AssertionError if it does not in time."""
        __tracebackhide__ = True
        if not callable(condition):
            raise InputError(f"condition: expected a function, such as a lambda, and not its value {condition!r}")
        if not self._run_until(condition, self._after(within, "within")):
            waiting = [f"{pod.key}: {pod.message or 'no attempt has failed'}" for pod in self.pending]
            lines = [f"the condition did not hold by {self.now:g} s. Pods without a node: {len(waiting)}"]
            raise AssertionError("\n  ".join([*lines, *waiting[:_PODS_DESCRIBED]]))

    # Inspecting

    @property
    def pods(self) -> builtins.list[PodView]:
        return [PodView.of(deepcopy(obj)) for obj in self._stored(PODS).values()]

    @property
    def pending(self) -> builtins.list[PodView]:
        """The pods that wait for a node."""
        waiting = (obj for obj in self._stored(PODS).values() if not obj["spec"].get("nodeName"))
        return [PodView.of(deepcopy(obj)) for obj in waiting if obj["status"]["phase"] == "Pending"]

    @property
    def placements(self) -> dict[str, str]:
        """The node of each pod that has one, finished pods included."""
        return {pod.key: pod.node for pod in map(PodView.of, self._stored(PODS).values()) if pod.node}

    @property
    def nodes(self) -> builtins.list[NodeView]:
        pods = [PodView.of(obj) for obj in self._stored(PODS).values()]
        return [NodeView.of(obj, pods) for obj in self.list("nodes")]

    def pod(self, name: str) -> PodView:
        return PodView.of(self._existing("pod", name))

    def node(self, name: str) -> NodeView:
        return NodeView.of(self._existing("node", name), [PodView.of(obj) for obj in self._stored(PODS).values()])

    def get(self, kind: str, name: str) -> Obj | None:
        """Return a copy of an object, or None. `kind` is as kubectl takes it, and `name` may be NAMESPACE/NAME."""
        resource, namespace, name = self._address(kind, name)
        return deepcopy(self._stored(resource).get(f"{namespace}/{name}" if namespace else name))

    def list(self, kind: str) -> builtins.list[Obj]:
        return deepcopy([*self._stored(self._kind(kind).resource).values()])

    def events(self, reason: str | None = None) -> builtins.list[Obj]:
        return deepcopy([each for each in self._stored(EVENTS).values() if reason in (None, each.get("reason"))])

    def result(self) -> Result:
        """Return the figures and tables of the run so far."""
        return Result.of(self._virtual.recorder.result(self.now))

    def why(self, name: str | None = None) -> Answer:
        """Tell what has befallen a pod, `job/NAME` or `node/NAME` so far."""
        from emulator.api.stories import why

        return why(self.result(), name)

    def _pod_objects(self, name: str, settings: PodSettings) -> builtins.list[Obj]:
        checked = Field.of(plain(settings, name), name).only(*PodSettings.__annotations__)
        return pod_objects(name, checked.plain(), self._scheduler)

    def _write(self, given: Sequence[Any], place: str, may_exist: bool = False) -> None:
        entries = [
            field
            for each in given
            for field in (
                parse_documents(each, place) if isinstance(each, str) and "\n" in each else [Field.of(each, place)]
            )
        ]
        manifests = read_manifests(Field(entries, place), self._source)
        warn(*(text for text in self._source.warnings if "only stored" not in text))  # a plugin may read any kind
        self._source.warnings.clear()
        for field, request in manifests:
            identity = object_id(request)
            if may_exist and request.verb == "create" and self.get(request.resource, "/".join(identity[1:])):
                earlier = self._applied.get(identity, EMPTY)
                self._checked(patch_for(self._source.kinds[request.resource], request, earlier), field.place)
            else:
                self._checked(request, field.place)
            if may_exist:
                self._applied[identity] = request.body

    def _checked(self, request: Request, place: str) -> None:
        self._check_is_up()
        replies: builtins.list[Reply] = []
        with self._virtual.loop.running():
            self._virtual.registry.serve([request], replies.extend)
        if not replies:
            raise RunError(f"{place}: a fault holds up the API server, which will answer once the fault has ended")
        if not replies[0].ok:
            raise InputError(f"{place}: {replies[0].body['message']}")

    def _run(self, until: float, most_timers: int = -1) -> bool:
        self._check_is_up()
        try:
            return self._virtual.loop.run(until, most_timers)
        except BaseException as error:
            self._ended = f"stopped at {self.now:g} s with an error, and cannot go on"
            if isinstance(error, StuckError):
                raise RunError(str(error)) from None
            raise

    def _run_until(self, condition: Callable[[], object], deadline: float) -> bool:
        """Fire one timer at a time, and return whether the condition came to hold."""
        while not condition():
            if self._run(deadline, 1):
                return bool(condition())
        return True

    def _check_is_up(self) -> None:
        if self._ended:
            raise RunError(f"the cluster {self._ended}")

    def _after(self, duration: Any, place: str) -> float:
        value = plain(duration, place)
        field = Field.of(value, place)
        return self.now + (field.number() if type(value) in (int, float) else field.duration())

    def _stored(self, resource: str) -> Mapping[str, Obj]:
        return self._virtual.registry.cache.objects(resource)

    def _kind(self, word: str) -> Kind:
        if kind := kind_called(word, self._source.kinds):
            return kind
        raise InputError(
            f"{word!r} is not a kind. {suggestion(word, [k.singular for k in self._source.kinds.values()])}"
        )

    def _address(self, word: str, key: str) -> ObjectId:
        kind, (namespace, _, name) = self._kind(word), key.rpartition("/")
        return kind.resource, (namespace or "default") if kind.namespaced else "", name

    def _existing(self, kind: str, name: str) -> Obj:
        if found := self.get(kind, name):
            return found
        names = [key.removeprefix("default/") for key in self._stored(self._kind(kind).resource)]
        raise InputError(f"there is no {kind} {name!r} at {self.now:g} s. {suggestion(name, names[:100])}")
