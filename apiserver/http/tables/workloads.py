"""The kinds that make pods, scale them or guard them."""

from apiserver.http.tables.columns import (
    AGE,
    NAME,
    NONE,
    UNKNOWN,
    Column,
    Shown,
    format_labels,
    format_selector,
    joined,
    number,
    text,
    wide,
)
from apiserver.model import kinds
from apiserver.model.objects import EMPTY, Obj, controller_of


def _containers(spec: str = "spec") -> tuple[Column, ...]:
    def listed(key: str, owner: Shown) -> str:
        return joined((each.get(key, "") for each in owner.at(f"{spec}.template.spec.containers", ())), "")

    return wide(
        Column("Containers", lambda owner: listed("name", owner)),
        Column("Images", lambda owner: listed("image", owner)),
    )


def _selector(spec: str = "spec") -> Column:
    return Column("Selector", lambda owner: format_selector(owner.at(f"{spec}.selector", EMPTY)), priority=1)


def _job_status(job: Shown) -> str:
    for condition in ("Complete", "Failed"):
        if job.holds(condition):
            return condition
    if job.at("metadata.deletionTimestamp"):
        return "Terminating"
    return next(filter(job.holds, ("Suspended", "FailureTarget", "SuccessCriteriaMet")), "Running")


def _completions(job: Shown) -> str:
    succeeded, wanted, parallelism = (
        job.at("status.succeeded", 0),
        job.at("spec.completions"),
        job.at("spec.parallelism", 0),
    )
    if wanted is not None:
        return f"{succeeded}/{wanted}"
    return f"{succeeded}/1 of {parallelism}" if parallelism > 1 else f"{succeeded}/1"


def _duration(job: Shown) -> str:
    start = job.at("status.startTime")
    return job.between(start, job.at("status.completionTime")) if start else ""


def _last_schedule(cron_job: Shown) -> str:
    last = cron_job.at("status.lastScheduleTime")
    return cron_job.since(last) if last else NONE


def _controller(revision: Shown) -> str:
    if not (owner := controller_of(revision.raw)):
        return NONE
    group = owner.get("apiVersion", "").rpartition("/")[0]
    return f"{owner.get('kind', '').lower()}{'.' if group else ''}{group}/{owner.get('name', '')}"


def _targets(scaler: Shown) -> str:
    metrics, currents = scaler.at("spec.metrics", ()), scaler.at("status.currentMetrics", ())
    told = [
        _target(metric, currents[index] if index < len(currents) else EMPTY) for index, metric in enumerate(metrics)
    ]
    return ", ".join(told[:2]) + (f" + {len(told) - 2} more..." if len(told) > 2 else "") if told else NONE


def _target(metric: Obj, current: Obj) -> str:
    source = metric.get("type", "")[:1].lower() + metric.get("type", "")[1:]
    wanted, measured = metric.get(source, EMPTY), current.get(source, EMPTY).get("current", EMPTY)
    key = next((key for key in ("averageValue", "value") if key in wanted.get("target", EMPTY)), "averageUtilization")
    unit = "%" if key == "averageUtilization" else ""
    now = f"{measured[key]}{unit}" if key in measured else UNKNOWN
    goal = f"{wanted['target'][key]}{unit}" if key in wanted.get("target", EMPTY) else "<auto>"
    if source in ("resource", "containerResource"):
        return f"{wanted.get('name', '')}: {now}/{goal}"
    return f"{now}/{goal}" + (" (avg)" if key == "averageValue" and source != "pods" else "")


_READY = Column("Ready", lambda owner: f"{owner.at('status.readyReplicas', 0)}/{owner.at('spec.replicas', 0)}")
_REPLICAS = (
    number("Desired", "spec.replicas"),
    number("Current", "status.replicas"),
    number("Ready", "status.readyReplicas"),
)

WORKLOAD_COLUMNS = {
    kinds.DEPLOYMENTS: (
        NAME,
        _READY,
        number("Up-to-date", "status.updatedReplicas", "string"),
        number("Available", "status.availableReplicas", "string"),
        AGE,
        *_containers(),
        _selector(),
    ),
    kinds.REPLICA_SETS: (NAME, *_REPLICAS, AGE, *_containers(), _selector()),
    kinds.REPLICATION_CONTROLLERS: (
        NAME,
        *_REPLICAS,
        AGE,
        *_containers(),
        *wide(Column("Selector", lambda owner: format_labels(owner.at("spec.selector", EMPTY)))),
    ),
    kinds.STATEFUL_SETS: (NAME, _READY, AGE, *_containers()),
    kinds.DAEMON_SETS: (
        NAME,
        number("Desired", "status.desiredNumberScheduled"),
        number("Current", "status.currentNumberScheduled"),
        number("Ready", "status.numberReady"),
        number("Up-to-date", "status.updatedNumberScheduled"),
        number("Available", "status.numberAvailable"),
        Column("Node Selector", lambda owner: format_labels(owner.at("spec.template.spec.nodeSelector", EMPTY))),
        AGE,
        *_containers(),
        _selector(),
    ),
    kinds.CONTROLLER_REVISIONS: (
        NAME,
        Column("Controller", _controller),
        number("Revision", "revision", "string"),
        AGE,
    ),
    kinds.JOBS: (
        NAME,
        Column("Status", _job_status),
        Column("Completions", _completions),
        Column("Duration", _duration),
        AGE,
        *_containers(),
        _selector(),
    ),
    kinds.CRON_JOBS: (
        NAME,
        text("Schedule", "spec.schedule"),
        text("Timezone", "spec.timeZone", NONE),
        Column("Suspend", lambda cron_job: str(cron_job.at("spec.suspend", False)), "boolean"),
        Column("Active", lambda cron_job: len(cron_job.at("status.active", ())), "integer"),
        Column("Last Schedule", _last_schedule),
        AGE,
        *_containers("spec.jobTemplate.spec"),
        _selector("spec.jobTemplate.spec"),
    ),
    kinds.DISRUPTION_BUDGETS: (
        NAME,
        text("Min Available", "spec.minAvailable", "N/A"),
        text("Max Unavailable", "spec.maxUnavailable", "N/A"),
        number("Allowed Disruptions", "status.disruptionsAllowed"),
        AGE,
    ),
    "horizontalpodautoscalers.autoscaling": (
        NAME,
        Column("Reference", lambda s: f"{s.at('spec.scaleTargetRef.kind', '')}/{s.at('spec.scaleTargetRef.name', '')}"),
        Column("Targets", _targets),
        text("MinPods", "spec.minReplicas", "<unset>"),
        number("MaxPods", "spec.maxReplicas", "string"),
        number("Replicas", "status.currentReplicas", "string"),
        AGE,
    ),
}
SCALE_COLUMNS = (NAME, number("Desired", "spec.replicas"), number("Available", "status.replicas"), AGE)
