"""Reads from a live cluster the tables that stories are told from. It only reads."""

import asyncio
import time
from base64 import b64decode
from collections.abc import Callable, Iterator

from apiserver.model.kinds import DAEMON_SETS, DEPLOYMENTS, EVENTS, JOBS, REPLICA_SETS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.run_errors import RunError
from apiserver.model.wire import framing
from emulator.addons.kueue.api.names import GROUP, WORKLOADS
from emulator.addons.kueue.notices import admission_of, owners_of
from emulator.experiments.live_objects import list_objects
from emulator.runtime.upstream.api.access import ClusterAccess
from emulator.runtime.upstream.api.reader import ClusterReader, ReadError
from emulator.spec.result import Result
from emulator.stories.from_events import Notice, as_result, time_of

_READ = (EVENTS, JOBS, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS, DAEMON_SETS, WORKLOADS)


def live_tables(access: ClusterAccess, warn: Callable[[str], None]) -> Result:
    """Return a schedlab server's result so far, or else what the cluster's objects and Events hold."""
    if result := asyncio.run(_recorded(access)):
        return result
    objects = asyncio.run(list_objects(access, _READ, warn))
    workloads = [each for each in objects if each["apiVersion"].startswith(f"{GROUP}/")]
    others = [each for each in objects if not each["apiVersion"].startswith(f"{GROUP}/")]
    return as_result(others, (notice for each in workloads for notice in _admissions(each)), time.time())


async def _recorded(access: ClusterAccess) -> Result | None:
    reader = ClusterReader(access)
    try:
        answer = await reader.get(framing.RESULT)
    except ReadError as error:
        if error.code in (403, 404):
            return None
        raise RunError(f"cannot read {reader.url}: {error}") from None
    finally:
        await reader.close()
    if "figures" not in answer:
        return None
    return Result(answer["figures"], {name: b64decode(data) for name, data in answer["files"].items()})


def _admissions(workload: Obj) -> Iterator[Notice]:
    if told := admission_of(workload):
        since = time_of((condition_of(workload, "QuotaReserved") or EMPTY).get("lastTransitionTime"), 0.0)
        yield from ((since, kind, key, told[0], "kueue", "", told[1]) for kind, key in owners_of(workload))
