"""Plays job sets on real Slurm.

One thing happens in each step: a job is submitted, or a running job ends. The seed decides which. So no two events
race, and Slurm has the rest of the step to answer. A job's duration is the time that it has run when it is ended.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from math import ceil
from pathlib import Path
from queue import SimpleQueue
from random import Random
from tempfile import TemporaryDirectory
from threading import Lock
from typing import NamedTuple

from loadtest.slurm_lab.daemons import PORTS_PER_CLUSTER, Daemons, Services, cluster, wait_until
from loadtest.slurm_lab.recording import HORIZON, RecordedJob, Recording
from loadtest.slurm_lab.sites import JOBS, REQUEUE_STEPS, SITES, STEP
from schedulers.engines.batch.keys import Hosts

AT_ONCE, FIRST_PORT = 36, 19_000

_FIRST_EVENT = 20  # seconds from slurmctld's start, by which the nodes have registered
_MINUTE = 60  # Slurm rounds reservations to the clock's minutes, and the sites recompute priorities once a minute
_LATEST_EVENT, _LATEST_START = 4, 8  # seconds into a step
_STAGGER = 1.5  # seconds over which the clusters' events are spread


class Disturbed(Exception):
    """The timestamps show that the machine was too busy for an event, or for Slurm's answer, to keep to its step."""


class _Row(NamedTuple):
    """What squeue says of a job. The times are Unix times, or words such as N/A."""

    state: str
    nodes: str
    submit: str
    start: str
    end: str
    restarts: str


def record_all(sets: Sequence[tuple[str, int]], at_once: int = AT_ONCE, port: int = FIRST_PORT) -> Iterator[Recording]:
    """Record each pair of a site and a seed. A set that is disturbed is left out, with a line that says why."""
    slots, database = SimpleQueue[int](), Lock()
    for slot in range(at_once):
        slots.put(slot)

    def record(site: str, seed: int) -> Recording:
        slot, name = slots.get(), f"{site.replace('-', '')}{seed}"
        try:
            if SITES[site].accounting:
                with database:
                    services.add_cluster(name)
            with cluster(SITES[site], name, port + (slot + 1) * PORTS_PER_CLUSTER, services) as daemons:
                return _Player(Recording(site, seed), daemons, _STAGGER * slot / at_once).play()
        finally:
            slots.put(slot)

    with TemporaryDirectory(prefix="slurm-lab-") as folder, Services(Path(folder), port) as services:
        services.start_all()
        with ThreadPoolExecutor(at_once) as pool:
            futures = {pool.submit(record, *each): each for each in sets}
            for future in as_completed(futures):
                try:
                    yield future.result()
                except (Disturbed, OSError, subprocess.SubprocessError) as error:
                    print("  left out {}-{}: {}".format(*futures[future], error), file=sys.stderr, flush=True)


class _Player:
    """Plays one job set on a cluster whose slurmctld has yet to start."""

    def __init__(self, recording: Recording, daemons: Daemons, offset: float) -> None:
        self._recording, self._daemons, self._offset = recording, daemons, offset
        self._site, self._random = SITES[recording.site], Random(recording.name)
        self._to_submit = [self._site.draw_job(self._random) for _ in range(JOBS)]
        self._origin = ceil((time.time() + 2) / _MINUTE) * _MINUTE
        self._ran: Counter[int] = Counter()  # by job: the seconds of its present run
        self._lost: dict[int, int] = {}  # by job: the seconds of its longest run that was preempted
        self._restarts: Counter[int] = Counter()
        self._quiet = set(range(0, HORIZON, _MINUTE))  # steps in which Slurm has an event of its own
        self._due: tuple[int, str] | None = None  # the job of the last event, and the timestamp that shows it

    def play(self) -> Recording:
        self._sleep_until(0)
        self._daemons.start("slurmctld", "-D", "-c")
        try:
            self._sleep_until(_FIRST_EVENT - 2)
            if set(self._daemons.run("sinfo", "-hN", "-o", "%T").stdout.split()) != {"idle"}:
                raise Disturbed("the nodes had not registered")
            for now in range(_FIRST_EVENT, HORIZON, STEP):
                self._sleep_until(now)
                running = self._observe(now - STEP)
                if now not in self._quiet:
                    self._act(now, running)
            self._sleep_until(HORIZON)
            self._observe(HORIZON - STEP)
        finally:
            self._drain()
        return self._recording

    def _act(self, now: int, running: list[int]) -> None:
        # A job that was requeued ends only once it has outrun its earlier runs, as it has one duration.
        may_end = [index for index in running if self._ran[index] > self._lost.get(index, 0)]
        submits = 0.9 if len(self._recording.jobs) < JOBS // 2 else 0.5
        if self._to_submit and (self._random.random() < submits or not may_end):
            self._submit(now)
        elif may_end:
            index = self._random.choice(may_end)
            self._recording.jobs[index].duration = self._ran[index]
            os.close(os.open(self._daemons.folder / f"j{index}", os.O_WRONLY | os.O_NONBLOCK))
            self._due = index, "end"

    def _submit(self, now: int) -> None:
        index, job = len(self._recording.jobs), RecordedJob(self._to_submit.pop(0), now)
        self._recording.jobs.append(job)
        os.mkfifo(pipe := self._daemons.folder / f"j{index}")  # the job ends when the pipe is opened and closed
        flags = [f"--{name}={value}".rstrip("=") for name, value in job.options.items() if name != "user"]
        command = "sbatch", *flags, f"--job-name={index}", "--output=/dev/null", f"--wrap=exec cat {pipe}"
        job.refused = bool(
            self._daemons.run(*command, user=str(job.options.get("user", "root")), check=False).returncode
        )
        self._due = None if job.refused else (index, "submit")

    def _observe(self, step: int) -> list[int]:
        """Note what has happened in the step that began at `step`, and return the jobs that run at its end."""
        columns = "Name:|,State:|,NodeList:|,SubmitTime:|,StartTime:|,EndTime:|,RestartCnt:"
        lines = self._daemons.run("squeue", "-ah", "-t", "all", "-O", columns).stdout.split()
        rows = {int(name): _Row(*rest) for name, *rest in (line.split("|") for line in lines)}
        self._check(time.time(), step + STEP, _LATEST_EVENT, "squeue")
        if self._due:
            index, column = self._due
            self._check(float(getattr(rows[index], column)), step, _LATEST_EVENT, f"the {column} of j{index}")
            self._due = None
        for index, row in rows.items():
            job = self._recording.jobs[index]
            if row.state == "COMPLETING":
                raise Disturbed(f"j{index} was still completing at {step + STEP} s")
            if int(row.restarts) > self._restarts[index]:
                self._restarts[index] = int(row.restarts)
                self._lost[index] = max(self._lost.get(index, 0), self._ran.pop(index, 0))
                self._quiet.add(step + REQUEUE_STEPS * STEP)
            if row.state != "PENDING" and row.nodes and int(row.start) >= self._origin + step:
                self._check(float(row.start), step, _LATEST_START, f"the start of j{index}")
                names = Hosts((row.nodes,))
                job.starts.append((step // STEP, [n for n in range(len(self._site.cpus)) if names.names(f"n-{n}")]))
            self._ran[index] += STEP * (row.state == "RUNNING")
        return sorted(index for index, row in rows.items() if row.state == "RUNNING")

    def _check(self, stamp: float, step: int, latest: int, what: str) -> None:
        if not 0 <= (late := stamp - self._origin - step) <= latest:
            raise Disturbed(f"{what} came {late:.0f} s into the step at {step} s")

    def _sleep_until(self, now: int) -> None:
        time.sleep(max(0.0, self._origin + now + self._offset - time.time()))

    def _drain(self) -> None:
        """End all jobs, as a job's slurmstepd would outlive the daemons."""
        for state in ("PENDING", "SUSPENDED", "RUNNING"):
            self._daemons.run("scancel", f"--state={state}", check=False)
        wait_until(lambda: not self._daemons.run("squeue", "-ah", check=False).stdout, "the queue to empty")
