"""The strategies of Jobs and CronJobs."""

from collections.abc import Callable
from copy import deepcopy

from apiserver.model import kinds
from apiserver.model.errors import Problem
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Labels, Obj, merge_patch
from apiserver.model.values.cron import parse_job_schedule, parse_time_zone
from apiserver.registry.defaults import with_defaults, with_template_labels
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    NONE,
    Column,
    Row,
    container_columns,
    selector_column,
    text,
)
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.pods import (
    check_selected_template,
)
from apiserver.registry.validation.problems import (
    Problems,
    check_choice,
    check_counts,
    check_labels,
    check_unchanged,
    each,
    invalid,
    required,
)

JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"
MAX_INDEXED_PARALLELISM = 100_000
_LONGEST_CRON_JOB_NAME = 52  # leaves room for the 11 characters that end a Job's name

# The fields of the pod template that a queueing system may change in a Job that has not started.
_SCHEDULING_DIRECTIVES = {
    "metadata": {"labels": None, "annotations": None},
    "spec": {"nodeSelector": None, "tolerations": None, "schedulingGates": None, "affinity": {"nodeAffinity": None}},
}


def job_labels(metadata: Obj) -> Labels:
    """Return the labels that a Job gives its pods."""
    name, uid = metadata.get("name", ""), metadata["uid"]
    return {JOB_UID_LABEL: uid, "batch.kubernetes.io/job-name": name, "controller-uid": uid, "job-name": name}


def _prepare_job(job: Obj, old: Obj | None) -> Obj:
    metadata, spec = job["metadata"], job["spec"]
    if not spec["manualSelector"]:
        # An update gets the generated labels and selector too, so that a Job's manifest can be applied again.
        template = spec["template"]
        labels = job_labels(metadata) | template["metadata"].get("labels", {})
        template = {**template, "metadata": {**template["metadata"], "labels": labels}}
        selector = {"matchLabels": {JOB_UID_LABEL: metadata["uid"]}}
        if "selector" in spec:
            selector = merge_patch(selector, spec["selector"])
        spec = {**spec, "selector": selector, "template": template}
    return with_template_labels({**job, "spec": spec})


def _check_job(job: Obj, old: Obj | None) -> Problems:
    spec = job["spec"]
    yield from check_counts(
        spec,
        "spec",
        *("parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished"),
        *("backoffLimitPerIndex", "maxFailedIndexes"),
    )
    yield from check_choice(spec, "completionMode", "spec", ("NonIndexed", "Indexed"))
    yield from check_choice(spec, "podReplacementPolicy", "spec", ("Failed", "TerminatingOrFailed"))
    if spec["completionMode"] == "Indexed":
        if "completions" not in spec:
            yield required("spec.completions", "when completion mode is Indexed")
        if spec["parallelism"] > MAX_INDEXED_PARALLELISM:
            why = f"must be less than or equal to {MAX_INDEXED_PARALLELISM} when completion mode is Indexed"
            yield invalid("spec.parallelism", spec["parallelism"], why)
    else:
        for key in ("backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"):
            if key in spec:
                yield invalid(f"spec.{key}", spec[key], "requires indexed completion mode")
    for rule, place in each(spec.get("podFailurePolicy", EMPTY), "rules", "spec.podFailurePolicy"):
        yield from _check_failure_rule(rule, place)
    yield from check_selected_template(spec)
    if spec["template"]["spec"]["restartPolicy"] not in ("OnFailure", "Never"):
        yield required("spec.template.spec.restartPolicy", 'valid values: "OnFailure", "Never"')
    if old:
        yield from _check_job_update(spec, old)
    elif not spec["manualSelector"]:
        own, selector = job_labels(job["metadata"]), spec["selector"]
        if "matchExpressions" in selector or not selector["matchLabels"].items() <= own.items():
            yield invalid("spec.selector", selector, "`selector` not auto-generated")


def _check_job_update(spec: Obj, old: Obj) -> Problems:
    was = old["spec"]
    frozen = ["selector", "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"]
    if not (spec["completionMode"] == "Indexed" and spec.get("completions") == spec["parallelism"]):
        frozen.append("completions")
    yield from check_unchanged(spec, was, "spec", *frozen)
    mutable = _SCHEDULING_DIRECTIVES if was["suspend"] and "startTime" not in old["status"] else {}
    if merge_patch(spec["template"], mutable) != merge_patch(was["template"], mutable):
        yield invalid("spec.template", spec["template"], "field is immutable")


def _check_failure_rule(rule: Obj, path: str) -> Problems:
    yield from check_choice(rule, "action", path, ("Count", "FailIndex", "FailJob", "Ignore"), needed=True)
    if ("onExitCodes" in rule) == bool(rule.get("onPodConditions")):
        yield invalid(path, rule, "specifying exactly one of OnExitCodes and OnPodConditions is required")
    if (codes := rule.get("onExitCodes")) is not None:
        yield from check_choice(codes, "operator", f"{path}.onExitCodes", ("In", "NotIn"), needed=True)
        if not codes.get("values"):
            yield invalid(f"{path}.onExitCodes.values", [], "at least one value is required")


def check_job_template(template: Obj, path: str) -> Problems:
    """Check a JobTemplateSpec, as the Job that would be made from it."""
    about = {"name": "template", "uid": "template"}
    job = with_defaults({"metadata": about, "spec": deepcopy(template.get("spec", {}))}, "batch/v1.Job")
    yield from check_labels(template.get("metadata", EMPTY).get("labels", EMPTY), f"{path}.metadata.labels")
    for field, why in _check_job(_prepare_job(job, None), None):
        yield Problem(f"{path}.{field}", why)


def _check_cron_job(cron_job: Obj, old: Obj | None) -> Problems:
    spec, name = cron_job["spec"], cron_job["metadata"].get("name", "")
    if not old and len(name) > _LONGEST_CRON_JOB_NAME:
        yield invalid("metadata.name", name, f"must be no more than {_LONGEST_CRON_JOB_NAME} characters")
    if not spec.get("schedule"):
        yield required("spec.schedule")
    else:
        yield from _check_parses("spec.schedule", spec["schedule"], parse_job_schedule)
        # Only a CronJob that has run before, such as one from a dump, may still name its zone in its schedule.
        had_prefix = "TZ" in old["spec"].get("schedule", "") if old else bool(cron_job.get("status"))
        if "TZ" in spec["schedule"] and ("timeZone" in spec or not had_prefix):
            why = "cannot use TZ or CRON_TZ in schedule, use timeZone field instead"
            yield invalid("spec.schedule", spec["schedule"], why)
    if "timeZone" in spec:
        yield from _check_parses("spec.timeZone", spec["timeZone"], parse_time_zone)
    yield from check_choice(spec, "concurrencyPolicy", "spec", ("Allow", "Forbid", "Replace"))
    yield from check_counts(
        spec, "spec", "startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"
    )
    of_job = spec.get("jobTemplate", EMPTY).get("spec", EMPTY)
    if "selector" in of_job or of_job.get("manualSelector"):
        yield invalid("spec.jobTemplate.spec.selector", of_job.get("selector"), "`selector` will be auto-generated")
    else:
        yield from check_job_template(spec.get("jobTemplate", EMPTY), "spec.jobTemplate")


def _check_parses(field: str, value: str, parse: Callable[[str], object]) -> Problems:
    try:
        parse(value)
    except ValueError as error:
        yield invalid(field, value, str(error).removeprefix(f"{value!r} "))


def _job_status(job: Row) -> str:
    for condition in ("Complete", "Failed"):
        if job.holds(condition):
            return condition
    if job.at("metadata.deletionTimestamp"):
        return "Terminating"
    return next(filter(job.holds, ("Suspended", "FailureTarget", "SuccessCriteriaMet")), "Running")


def _completions(job: Row) -> str:
    succeeded, wanted, parallelism = (
        job.at("status.succeeded", 0),
        job.at("spec.completions"),
        job.at("spec.parallelism", 0),
    )
    if wanted is not None:
        return f"{succeeded}/{wanted}"
    return f"{succeeded}/1 of {parallelism}" if parallelism > 1 else f"{succeeded}/1"


def _duration(job: Row) -> str:
    start = job.at("status.startTime")
    return job.between(start, job.at("status.completionTime")) if start else ""


def _last_schedule(cron_job: Row) -> str:
    last = cron_job.at("status.lastScheduleTime")
    return cron_job.since(last) if last else NONE


STRATEGIES = (
    Strategy(
        KINDS[kinds.JOBS],
        later_defaults=with_template_labels,
        prepare=_prepare_job,
        validate=_check_job,
        counts_generations=True,
        deletion=Deletion(orphans_by_default=True),
        trusts_components=True,
        columns=(
            NAME,
            Column("Status", _job_status),
            Column("Completions", _completions),
            Column("Duration", _duration),
            AGE,
            *container_columns(),
            selector_column(),
        ),
    ),
    Strategy(
        KINDS[kinds.CRON_JOBS],
        validate=_check_cron_job,
        counts_generations=True,
        columns=(
            NAME,
            text("Schedule", "spec.schedule"),
            text("Timezone", "spec.timeZone", NONE),
            Column("Suspend", lambda cron_job: str(cron_job.at("spec.suspend", False)), "boolean"),
            Column("Active", lambda cron_job: len(cron_job.at("status.active", ())), "integer"),
            Column("Last Schedule", _last_schedule),
            AGE,
            *container_columns("spec.jobTemplate.spec.template"),
            selector_column("spec.jobTemplate.spec"),
        ),
    ),
)
