"""The Jobs and the claims that a JobSet makes."""

import hashlib

from apiserver.model.objects import Labels, Obj
from emulator.addons.base.fields import annotations_of, labels_of
from emulator.addons.base.operator import child_of
from emulator.addons.base.templates import appended, in_job, tagged
from emulator.addons.jobset import api
from emulator.addons.jobset.api import JobSetSpec, JobSetStatus, ReplicatedJob

_NAMESPACED_JOB = f"alpha.{api.PREFIX}namespaced-job"
_NO_SCHEDULE = {"key": f"alpha.{api.PREFIX}no-schedule", "operator": "Exists", "effect": "NoSchedule"}


def job_name(job_set: Obj, replicated: ReplicatedJob, index: int) -> str:
    return f"{job_set['metadata']['name']}-{replicated.name}-{index}"


def subdomain_of(job_set: Obj, spec: JobSetSpec) -> str:
    return spec.network.subdomain or str(job_set["metadata"]["name"])


def restarts_of_job(status: JobSetStatus, replicated: str, index: int) -> int:
    """Return how often one Job has been restarted alone."""
    counts = status.by_name.get(replicated)
    return next(iter((counts.job_restarts or [])[index:]), 0) if counts else 0


def job_for(job_set: Obj, spec: JobSetSpec, status: JobSetStatus, position: int, index: int) -> Obj:
    """Return Job `index` of the ReplicatedJob at `position`."""
    replicated, given = spec.replicated_jobs[position], job_set["spec"]["replicatedJobs"][position]["template"]
    name, metadata = job_name(job_set, replicated, index), job_set["metadata"]
    tags, placement = _tags(job_set, spec, status, position, index), _placement(job_set, given)
    template = tagged(with_claims(job_set, spec, replicated.job.spec.template), tags, tags | placement)
    if spec.network.enable_dns_hostnames:
        template = tagged(template, subdomain=subdomain_of(job_set, spec))
    size = spec.pods
    if spec.is_in_order or any(each.depends_on for each in spec.replicated_jobs):
        size = replicated.replicas * replicated.pods_per_job
    if api.NODE_SELECTOR_STRATEGY in placement:
        template = tagged(template, nodeSelector={_NAMESPACED_JOB: f"{metadata['namespace']}_{name}"})
        template = appended(template, "tolerations", _NO_SCHEDULE)
    elif placement:
        size = 1  # the other pods are refused until the first has a node
    job_spec = given["spec"] | {"template": in_job(template, metadata["name"], size), "suspend": spec.suspend}
    return child_of(job_set, name, job_spec, labels_of(given) | tags, annotations_of(given) | tags | placement)


def claims_of(job_set: Obj, spec: JobSetSpec) -> dict[str, Obj]:
    """Return the shared PersistentVolumeClaims, by the name of their volume."""
    claims = {}
    for policy in spec.volume_claim_policies:
        for given in policy.templates:
            volume, owner = given.get("metadata", {}).get("name", ""), job_set["metadata"]["name"]
            labels = labels_of(given) | {api.NAME: owner}
            claims[volume] = child_of(
                job_set, f"{volume}-{owner}", given.get("spec", {}), labels, annotations_of(given)
            )
            if policy.retention_policy.when_deleted == "Retain":
                del claims[volume]["metadata"]["ownerReferences"]
    return claims


def with_claims(job_set: Obj, spec: JobSetSpec, template: Obj) -> Obj:
    """Return the template with a volume for each shared claim that its containers mount."""
    containers = (*template["spec"].get("initContainers", ()), *template["spec"]["containers"])
    mounted = {mount.get("name") for each in containers for mount in each.get("volumeMounts", ())}
    volumes = (
        {"name": name, "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
        for name, claim in claims_of(job_set, spec).items()
        if name in mounted
    )
    return appended(template, "volumes", *volumes)


def _placement(job_set: Obj, job_template: Obj) -> Labels:
    """Return the annotations that ask for exclusive placement. Those of a Job's template win."""
    found: Labels = {}
    for given in map(annotations_of, (job_set, job_template)):
        if api.EXCLUSIVE_TOPOLOGY in given:
            found |= {key: given[key] for key in (api.EXCLUSIVE_TOPOLOGY, api.NODE_SELECTOR_STRATEGY) if key in given}
    return found


def _tags(job_set: Obj, spec: JobSetSpec, status: JobSetStatus, position: int, index: int) -> Labels:
    """Return what a Job and its pods have both as labels and as annotations."""
    metadata, everyone, own = job_set["metadata"], spec.replicated_jobs, spec.replicated_jobs[position]
    in_group = [each.replicas if each.group_name == own.group_name else 0 for each in everyone]
    tags = {
        "jobset-name": metadata["name"],
        "jobset-uid": metadata["uid"],
        "replicatedjob-name": own.name,
        "replicatedjob-replicas": own.replicas,
        "restart-attempt": status.restarts,
        "job-index": index,
        "job-key": hashlib.sha1(f"{metadata['namespace']}/{job_name(job_set, own, index)}".encode()).hexdigest(),
        "global-replicas": sum(each.replicas for each in everyone),
        "job-global-index": sum(each.replicas for each in everyone[:position]) + index,
        "group-name": own.group_name,
        "group-replicas": sum(in_group),
        "job-group-index": sum(in_group[:position]) + index,
    }
    if alone := restarts_of_job(status, own.name, index):
        tags["job-restart-attempt"] = alone
    if pod := spec.coordinator:
        host = f"{metadata['name']}-{pod.replicated_job}-{pod.job_index}-{pod.pod_index}"
        tags["coordinator"] = f"{host}.{subdomain_of(job_set, spec)}"
    return {api.PREFIX + key: str(value) for key, value in tags.items()}
