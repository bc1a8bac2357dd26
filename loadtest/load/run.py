"""A run from start to finish: its namespace, its watch on pods, and its closing report. Workers have no part in it."""

import logging
import signal
import sys
import time
from secrets import token_hex
from threading import Lock
from typing import Any

import gevent
from locust.env import Environment
from locust.runners import WorkerRunner

from apiserver.model.input.fields import InputError
from apiserver.model.wire import framing
from loadtest.load.cluster import RequestError, cluster
from loadtest.load.conflict_report import conflict_table, read_counts
from loadtest.load.pod_times import PodTimes

_CLEAN_UP_SECONDS = 60
_EXIT_FAILURE, _EXIT_BAD_INPUT = 1, 2
_COLLECTIONS = (  # owners first, or they would make new pods
    ("apis/apps/v1", "deployments"),
    ("apis/apps/v1", "replicasets"),
    ("apis/batch/v1", "jobs"),
    ("api/v1", "pods"),
)


class Run:
    """One load test, in a namespace of its own."""

    def __init__(self, environment: Environment) -> None:
        options: Any = environment.parsed_options
        figures = cluster().ask("GET", framing.FIGURES)
        self._environment, self._model, self._counts = environment, figures["model"], read_counts(cluster())
        named = [name.strip() for name in options.schedulers.split(",") if name.strip()]
        if unknown := [name for name in named if name not in figures["schedulers"]]:
            logging.warning("The cluster has no scheduler %s, so far. Its pods will wait", unknown[0])
        # Locust hands its options to the workers, and these with them.
        options.run_schedulers = named or list(figures["schedulers"]) or ["default-scheduler"]
        options.run_namespace = self._namespace = f"load-{token_hex(4)}"
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._namespace}}
        cluster().ask("POST", "/api/v1/namespaces", namespace)
        self._pods = PodTimes(cluster(), f"/api/v1/namespaces/{self._namespace}/pods", self._log_time)
        self.watching = gevent.spawn(self._pods.follow)

    def report(self) -> list[str]:
        pods, waiting = self._pods, len(self._pods.waiting)
        lost = "an unknown number" if pods.gaps else f"{pods.created - pods.ran - waiting:,}"
        return [
            f"Pods: {pods.created:,} created, {pods.ran:,} ran, {waiting:,} still waiting, {lost} ended unstarted.",
            *([f"The watch on pods lost its place {pods.gaps} times, so some are missing above."] if pods.gaps else []),
            f"Conflicts in this run{f', under {self._model}' if self._model else ''}:",
            *conflict_table(self._counts, read_counts(cluster())),
        ]

    def clean_up(self) -> None:
        namespace = f"/api/v1/namespaces/{self._namespace}"
        for group, plural in _COLLECTIONS:
            cluster().ask("DELETE", f"/{group}/namespaces/{self._namespace}/{plural}?gracePeriodSeconds=0")
        cluster().ask("DELETE", namespace)
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        # An API server that runs alone has no controller to finish the deletion.
        while self._model and _exists(namespace):
            if time.monotonic() > deadline:
                raise RequestError(f"it is still there after {_CLEAN_UP_SECONDS} s")
            time.sleep(0.1)

    def _log_time(self, name: str, seconds: float) -> None:
        """Record a pod's time in a row of its own. It is no request, so it stays out of `Aggregated`."""
        self._environment.stats.get(name, "POD").log(round(seconds * 1000), 0)


class Runs:
    """Keeps one Run at a time, as Locust's web page starts and stops them."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._current: Run | None = None
        self._finishing = Lock()  # on a signal, Locust shuts down twice at once

    def started(self, **_: object) -> None:
        self.finish()
        runner: Any = self._environment.runner
        if not self._environment.web_ui:  # Locust sets up its own handler only once a shape is over
            gevent.signal_handler(signal.SIGTERM, runner.quit)
        try:
            self._current = Run(self._environment)
        except RequestError as error:
            logging.error("The run cannot start: %s", error)
            self._environment.process_exit_code = _EXIT_FAILURE
            gevent.spawn(runner.stop if self._environment.web_ui else runner.quit)

    def stopped(self, **_: object) -> None:
        if self._current:
            self._current.watching.kill()
        # A master that quits says this while its workers still send, and before its own tables.
        if self._environment.web_ui and self._environment.runner and not self._environment.runner.user_count:
            self.finish()

    def finish(self, **_: object) -> None:
        options: Any = self._environment.parsed_options
        with self._finishing:
            run, self._current = self._current, None
            if run is None:
                return
            run.watching.kill()
            try:
                report = run.report()
            except RequestError as error:
                report = [f"The conflict rate is unknown: {error}"]
            try:
                run.clean_up()
            except RequestError as error:
                logging.error("The namespace %s is left behind: %s", options.run_namespace, error)
            print(*report, sep="\n", file=sys.stderr if options.json else sys.stdout, flush=True)


def prepare(environment: Environment, **_: object) -> None:
    """Check the cluster by a route that only schedlab has, so that a real cluster is never loaded by mistake."""
    try:
        cluster().ask("GET", framing.CLOCK)
    except (InputError, RequestError) as error:
        is_input = isinstance(error, InputError)
        print(error if is_input else f"KUBECONFIG names no running schedlab cluster: {error}", file=sys.stderr)
        sys.exit(_EXIT_BAD_INPUT if is_input else _EXIT_FAILURE)
    if environment.host not in (None, "", cluster().endpoint.url):
        logging.warning("--host has no effect: KUBECONFIG names the cluster")
    environment.host = cluster().endpoint.url
    if not isinstance(environment.runner, WorkerRunner):
        runs = Runs(environment)
        events: Any = environment.events
        events.test_start.add_listener(runs.started)
        events.test_stop.add_listener(runs.stopped)
        events.quit.add_listener(runs.finish)


def _exists(path: str) -> bool:
    try:
        cluster().ask("GET", path)
    except RequestError as error:
        return error.code != 404
    return True
