"""compose.yaml in network namespaces, with three workers and Locust: a long pause of an actor, and cut links."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import yaml

from loadtest.compose.image import PROGRAMS, ROOT, users_folder
from loadtest.compose.namespaces import NoNamespacesError
from loadtest.compose.project import Project, compose_up
from loadtest.compose.user import User
from loadtest.harness.figure import Figure

LONG = True
REPLICAS = 10  # with the kubelets and the controllers, enough actors for a relay on each Ray node
PODS = 60  # enough for each replica to get some
PAUSE_SECONDS = 480  # Ray pings an actor after 300 s of silence, and gives the connection up 120 s later
SHORT_CUT_SECONDS = 15  # a worker stops after 20 s without its head
VERDICT_SECONDS = 70  # by then a head has given a silent node up
LONG_CUT_SECONDS = 100
_PATIENCE_SECONDS = 240


def measure() -> Iterator[Figure]:
    if absent := [name for name in ("docker-compose", "kubectl", *PROGRAMS) if not shutil.which(name)]:
        print(f"  skipped: {absent[0]} is not on PATH")
        return
    with tempfile.TemporaryDirectory(prefix="schedlab-compose-") as name, ExitStack() as stack:
        scenario, scenarios = yaml.safe_load((ROOT / "loadtest/cluster.yaml").read_text()), Path(name, "scenarios")
        scenario["schedulers"][0]["replicas"] = REPLICAS
        (users_folder(scenarios) / "cluster.yaml").write_text(yaml.safe_dump(scenario))
        variables = {"SCHEDLAB_MODEL": "shared-state", "SCHEDLAB_SCENARIO_DIR": str(scenarios)}
        try:
            project = stack.enter_context(compose_up(Path(name), workers=3, **variables))
        except NoNamespacesError as error:
            print(f"  skipped: {error}")
            return
        yield from _Trial(project).figures()


class _Trial:
    """The faults, one after another. The cuts of workers take place while the actor is paused."""

    def __init__(self, project: Project) -> None:
        self._project, self._user = project, User(project)

    def figures(self) -> Iterator[Figure]:
        user = self._user
        yield Figure("Ray nodes with a relay", len(user.actors("ray::Relay")), at_least=4)
        user.locust("/swarm", {"user_count": 5, "spawn_rate": 5})
        user.schedlab("chaos", "pause", "scheduler/random", f"--for={PAUSE_SECONDS}s")
        _seconds_until(lambda: bool(self._paused()))
        ends, ((home, paused),) = time.monotonic() + PAUSE_SECONDS, self._paused()
        first, second, *_ = (name for name in user.actors() if name.startswith("ray-worker") and name != home)
        yield from self._short_cut(first)
        yield from self._long_cut(second)
        deaths = self._deaths()
        user.locust("/stop", {})
        time.sleep(max(ends - time.monotonic(), 0))
        yield Figure(f"a pause of {PAUSE_SECONDS} s: from its end until all pods run", *self._recovery("short", "long"))
        yield Figure("  deaths that it was taken for", self._deaths() - deaths, at_most=0)
        yield Figure("  processes that it ended", not paused.is_running(), at_most=0)
        yield Figure("invariants broken", len(user.schedlab("status")["invariants"]["violations"]), at_most=0)
        yield from self._restart_behind_a_cut()
        for name in ("emulator", "ray-head"):
            with self._cut(name):
                time.sleep(LONG_CUT_SECONDS)
            yield Figure(f"{name} cut off {LONG_CUT_SECONDS} s: until new pods run", *self._goes_on(name))
        self._project.stop()
        logs = {name: each.log.read_text() for name, each in self._project.containers.items()}
        for name in (troubled := [name for name, log in logs.items() if "Traceback" in log]):
            print(f"  {name}: {logs[name]}")
        yield Figure("services that printed a traceback", len(troubled), at_most=0)

    def _short_cut(self, worker: str) -> Iterator[Figure]:
        before = self._user.actors()
        with ThreadPoolExecutor() as pool, self._cut(worker):
            creating = pool.submit(self._user.create_pods, "short", PODS)  # on a busy machine it may outlast the cut
            time.sleep(SHORT_CUT_SECONDS)
        creating.result()
        time.sleep(VERDICT_SECONDS - SHORT_CUT_SECONDS)
        yield Figure(f"a worker cut off {SHORT_CUT_SECONDS} s: deaths that it was taken for", self._deaths(), at_most=0)
        yield Figure("  processes that it ended", sum(not each.is_running() for each in before[worker]), at_most=0)

    def _long_cut(self, worker: str) -> Iterator[Figure]:
        before, container = self._user.actors(), self._project.containers[worker]
        wanted, counts = sum(map(len, before.values())), [0]

        def have_moved() -> bool:
            counts.append(sum(map(len, (now := self._user.actors()).values())))
            return worker not in now and counts[-1] == wanted

        with self._cut(worker):
            self._user.create_pods("long", PODS)
            moved = _seconds_until(have_moved)
            time.sleep(max(LONG_CUT_SECONDS - moved, 0))
            deaths = self._deaths()
        what = f"a worker cut off {LONG_CUT_SECONDS} s: until its actors run elsewhere"
        yield Figure(what, moved, "s", at_most=LONG_CUT_SECONDS)
        yield Figure("  actors that ran twice at once", max(counts) - wanted, at_most=0)
        yield Figure("  actors on the emulator's own node", len(self._user.actors().get("emulator", ())), at_most=0)
        yield Figure("  deaths in the result", deaths, at_most=len(before[worker]), at_least=len(before[worker]))
        back = _seconds_until(lambda: container.is_running and container.is_healthy())
        yield Figure("  from the repair until it has joined again", back, "s", at_most=_PATIENCE_SECONDS)

    def _restart_behind_a_cut(self) -> Iterator[Figure]:
        """No client sees the old server close its connections, so each has to find that out by itself."""
        server = self._project.containers["apiserver"]
        with self._cut("apiserver"):
            server.kill()
            server.start()
            server.wait(_PATIENCE_SECONDS)
        yield Figure("the API server restarted behind a cut: until new pods run", *self._goes_on("apiserver"))

    @contextmanager
    def _cut(self, name: str) -> Iterator[None]:
        """Cut the container off for the length of the block."""
        self._project.bridge.cut(ip := self._project.containers[name].ip)
        yield
        self._project.bridge.repair(ip)

    def _goes_on(self, label: str) -> tuple[float, str, float]:
        self._user.create_pods(label, PODS)
        return self._recovery(label)

    def _recovery(self, *labels: str) -> tuple[float, str, float]:
        """Return the time until these pods all run, with its unit and its bound."""
        return _seconds_until(lambda: all(self._user.running(each) == PODS for each in labels)), "s", _PATIENCE_SECONDS

    def _paused(self) -> list[tuple[str, psutil.Process]]:
        actors = ((name, each) for name, processes in self._user.actors().items() for each in processes)
        return [(name, each) for name, each in actors if each.status() == psutil.STATUS_STOPPED]

    def _deaths(self) -> int:
        return sum(fault["name"] == "outside" for fault in self._user.schedlab("status")["faults"])


def _seconds_until(condition: Callable[[], bool]) -> float:
    """Return how long the condition took to come true, or infinity if it did not."""
    began = time.monotonic()
    while not condition():
        if time.monotonic() - began > _PATIENCE_SECONDS:
            return float("inf")
        time.sleep(1)
    return time.monotonic() - began
