"""JobSet's decisions: which Jobs may start, whether it has succeeded, and what a failure leads to."""

import re
from collections.abc import Iterator
from contextlib import suppress

from apiserver.model.objects import EMPTY, Obj, condition_of
from emulator.addons.base.fields import labels_of
from emulator.addons.jobset import api
from emulator.addons.jobset.api import FailureRule, JobSetSpec, ReplicatedJobStatus

Counts = dict[str, ReplicatedJobStatus]


def startable(spec: JobSetSpec, counts: Counts) -> Iterator[int]:
    """Yield the position of each ReplicatedJob whose Jobs may exist now. Suspended Jobs are made in any order."""
    replicas = {each.name: each.replicas for each in spec.replicated_jobs}
    for position, replicated in enumerate(spec.replicated_jobs):
        if all(
            (known := counts.get(each.name))
            and (known.succeeded if each.status == "Complete" else known.started) == replicas[each.name]
            for each in replicated.depends_on
        ):
            yield position
            if spec.is_in_order and not spec.suspend and counts[replicated.name].started != replicated.replicas:
                return


def has_succeeded(spec: JobSetSpec, counts: Counts) -> bool:
    policy = spec.success_policy
    names = policy.target_replicated_jobs
    targets = [each for each in spec.replicated_jobs if not names or each.name in names]
    needed = 1 if policy.operator == "Any" else sum(each.replicas for each in targets)
    has_any = any(each.succeeded for each in counts.values())
    return has_any and sum(counts[each.name].succeeded for each in targets) >= needed


def rule_for(rules: list[FailureRule], failed: list[Obj]) -> tuple[FailureRule | None, Obj]:
    """Return the first rule that matches a failed Job, or None, and the first such Job to fail."""
    in_order = sorted(failed, key=lambda job: _failure(job).get("lastTransitionTime") or "")
    matches = ((rule, job) for rule in rules for job in in_order if _applies(rule, job))
    return next(matches, (None, in_order[0]))


def _applies(rule: FailureRule, job: Obj) -> bool:
    failure, reasons, patterns = _failure(job), rule.on_job_failure_reasons, rule.on_job_failure_message_patterns
    return (
        (not reasons or failure.get("reason") in reasons)
        and (not patterns or any(_is_found(each, failure.get("message", "")) for each in patterns))
        and (not rule.target_replicated_jobs or labels_of(job).get(api.REPLICATED_JOB) in rule.target_replicated_jobs)
    )


def _is_found(pattern: str, text: str) -> bool:
    with suppress(re.error):
        return re.search(pattern, text) is not None
    return False


def _failure(job: Obj) -> Obj:
    return condition_of(job, "Failed") or EMPTY
