"""Places copies of a pod until something stops the next."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.kinds import RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS, RESOURCE_QUOTAS, VOLUME_CLAIMS
from apiserver.model.objects import Obj, key_of, with_metadata
from apiserver.model.run_errors import RunError
from apiserver.registry.offline import READ_BY_ADMISSION
from emulator.experiments.capacity.claims import Claims
from emulator.experiments.capacity.quotas import allowance
from emulator.experiments.capacity.subject import Subject, read_subject
from emulator.experiments.cluster_input import (
    Config,
    LiveCluster,
    Objects,
    Warn,
    configuration_in,
    objects_of,
    profile_for,
)
from emulator.experiments.device_claims import with_own_claims
from schedulers.engines.kube.filling import Filler
from schedulers.engines.kube.framework.diagnosis import Diagnosis
from schedulers.engines.kube.framework.status import AttemptError
from schedulers.engines.kube.profiles import watched_by


@dataclass
class Capacity:
    """How many copies fit, and what stops the next."""

    subject: str
    stopped_by: str  # nodes, quota, admission or max
    message: str
    by_node: Counter[str] = field(default_factory=Counter)
    refused: dict[str, str] = field(default_factory=dict)  # why each node refuses the next copy
    quota_allows: int | None = None

    def outcome(self) -> Obj:
        """Return the answer as plain data, for JSON output."""
        return {
            "subject": self.subject,
            "fits": self.by_node.total(),
            "byNode": dict(sorted(self.by_node.items())),
            "stoppedBy": self.stopped_by,
            "message": self.message,
            "refused": dict(sorted(self.refused.items())),
            "quotaAllows": self.quota_allows,
        }


def capacity_for(
    file: Path | Obj,
    files: Objects,
    warn: Warn,
    *,
    most: int,
    live: LiveCluster | None = None,
    config_file: Config = None,
    namespace: str | None = None,
) -> Capacity:
    """Count the copies of the pod in `file` that fit the cluster of `files`, or else the live one."""
    config = configuration_in(config_file, warn)
    read = [*watched_by(config), *READ_BY_ADMISSION, RESOURCE_QUOTAS, RESOURCE_CLAIM_TEMPLATES]
    cluster = objects_of(files, live, read, warn)
    subject = read_subject(file, namespace, cluster, warn)
    if subject.refusal:
        return Capacity(subject.title, "admission", subject.refusal)
    profile = profile_for(subject.pod, config, config_file, bool(files), warn)
    pods = (parse_pod(obj) for obj in cluster if obj["kind"] == "Pod" and not obj["spec"].get("nodeName"))
    if pending := sum(not pod.finished for pod in pods):
        warn(f"the count leaves no room for the pods that wait for a node now, of which there are {pending:,}")
    objects = cluster + subject.companions
    try:
        return asyncio.run(_fill(Filler(objects, config, profile), subject, objects, most))
    except AttemptError as error:
        raise RunError(str(error)) from None


async def _fill(filler: Filler, subject: Subject, objects: list[Obj], most: int) -> Capacity:
    pod = parse_pod(subject.pod)
    claims = Claims(filler.handle.catalog, _copy_of(pod, 0))
    found = Capacity(subject.title, "max", f"The count stops at --max {most:,}.")
    templates = filler.handle.catalog.objects[RESOURCE_CLAIM_TEMPLATES]
    own = [(VOLUME_CLAIMS, claim) for claim in claims.own_to(pod)]
    own += [(RESOURCE_CLAIMS, claim) for claim in with_own_claims(subject.pod, templates)[1]]
    if allowed := allowance(subject.pod, own, objects):
        found.quota_allows = allowed.copies
        if allowed.copies <= most:
            most, found.stopped_by, found.message = allowed.copies, "quota", allowed.refusal
    for index in range(most):
        claims.create_for(copy := _copy_of(pod, index))
        if "resourceClaims" in pod.shape.spec:
            copy.raw, made = with_own_claims(with_metadata(pod.raw, name=copy.name, uid=copy.uid), templates)
            for claim in made:
                filler.handle.catalog.put(RESOURCE_CLAIMS, key_of(claim), claim)
        if isinstance(placed := await filler.place(copy), Diagnosis):
            rows = filler.handle.cell.rows
            found.refused = {rows[row].name: status.message for row, (_, status) in placed.by_row().items()}
            found.stopped_by, found.message = "nodes", placed.message
            break
        assert placed.node
        claims.provision_shared(placed.node)
        found.by_node[placed.name] += 1
    return found


def _copy_of(pod: Pod, index: int) -> Pod:
    name = f"{pod.name}-copy-{index}"
    return replace(pod, uid=name, name=name, key=f"{pod.namespace}/{name}")
