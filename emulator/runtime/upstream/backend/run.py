"""Plays a scenario on upstream's programs, which are started for that run and end with it."""

import asyncio
import tempfile
from contextlib import ExitStack, suppress
from http.client import HTTPException
from pathlib import Path

import uvloop
from prometheus_client import ProcessCollector, generate_latest

from emulator.runtime.access import kubeconfig
from emulator.runtime.access.credentials import Access
from emulator.runtime.etcd.server import etcd_get
from emulator.runtime.options import LiveOptions
from emulator.runtime.system.collector import brief_collections
from emulator.runtime.system.reaper import reaper
from emulator.runtime.system.state_dir import state_dir
from emulator.runtime.upstream.backend.cluster import UpstreamCluster
from emulator.runtime.upstream.backend.programs import PROGRAMS, ControlPlane, require
from emulator.runtime.upstream.backend.refusals import refuse_live_options, refuse_unsupported
from emulator.runtime.virtual.run import OnProgress
from emulator.spec.process_names import ETCD
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario

METRICS = "logs/metrics"  # in the state directory

_SCRAPED = (*PROGRAMS, "schedlab")


def run_upstream(scenario: Scenario, on_progress: OnProgress, options: LiveOptions) -> Result:
    """Play the scenario on upstream's programs, and return its result.

    A state directory gets the programs' logs, scrapes of their metrics and, while they run, a kubeconfig.
    """
    refuse_live_options(options)
    refuse_unsupported(scenario)
    require()
    with ExitStack() as stack:
        running_reaper = stack.enter_context(reaper())
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schedlab-")))
        running_reaper.adopt(folders=[scratch])
        kept = stack.enter_context(state_dir(options.state_dir)) if options.state_dir else None
        control_plane = ControlPlane(scratch, (kept or scratch) / "logs")
        stack.enter_context(brief_collections())
        return uvloop.run(_play(scenario, control_plane, stack, kept, on_progress))


async def _play(
    scenario: Scenario, control_plane: ControlPlane, stack: ExitStack, kept: Path | None, on_progress: OnProgress
) -> Result:
    cluster = UpstreamCluster(scenario, control_plane, stack)
    try:
        await cluster.start()
        if kept:
            stack.enter_context(kubeconfig.published(kept, Access(control_plane.endpoint)))
            await asyncio.to_thread(_scrape, cluster, control_plane, kept / METRICS, "before")
        result = await cluster.play(on_progress)
    finally:
        await cluster.close()
    if kept:
        _scrape(cluster, control_plane, kept / METRICS, "after")
    return result


def _scrape(cluster: UpstreamCluster, control_plane: ControlPlane, folder: Path, when: str) -> None:
    """Save each running program's metrics.

    A program that a fault has left down gets no file, and the files of an earlier run are removed.
    """
    folder.mkdir(exist_ok=True)
    if when == "before":
        for earlier in (path for name in _SCRAPED for path in folder.glob(f"{name}.*prom")):
            earlier.unlink()
    for name, program in cluster.stage.programs.items():
        if cluster.stage.is_up(name):
            with suppress(OSError, HTTPException):
                scrape = (
                    etcd_get(program.url, "/metrics") if name == ETCD else control_plane.read(f"{program.url}/metrics")
                )
                (folder / f"{program.child.name}.{when}.prom").write_bytes(scrape)
    # This process shares the programs' cores, so its CPU counts towards the control plane's capacity.
    (folder / f"schedlab.{when}.prom").write_bytes(generate_latest(ProcessCollector(registry=None)))
