"""A job's story."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from emulator.measure.meters.waiting.causes import UNCOUNTED
from emulator.measure.styles import seconds
from emulator.stories import sentences as words
from emulator.stories.pod import PodLife
from emulator.stories.records import Records
from emulator.stories.rows import AttemptRow, JobRow, NoticeRow, PodRow, WaitRow
from emulator.stories.story import Step, Story, Subject, links

_OUTCOMES = {
    "Succeeded": "succeeded",
    "Failed": "failed",
    "Deleted": "was deleted",
    "Abandoned": "was given up by its scheduler",
    "Refused": "was refused by the API server",
    "Unsubmitted": "never reached the API server",
    "Running": "is running",
}


def job_story(records: Records, subject: Subject) -> Story | None:
    jobs = sorted(records.jobs.get(subject.name, ()), key=lambda job: job.submitted)
    pods, waits = records.pods.get(subject, []), records.waits.get(subject.name, [])
    owners = dict.fromkeys((subject.name, *(pod.owner_key for pod in pods)))
    notices = [each for owner in owners for each in records.notices.get(Subject("job", owner), ())]
    if not (jobs or pods or waits or notices):
        return None
    start = min((each.start for each in waits), default=0.0)
    steps = [
        *words.fault_steps(records.faults, start, max((each.end for each in waits), default=start)),
        *(Step(job.submitted, "submitted", "It was submitted.") for job in jobs),
        *words.notice_steps(sorted(notices, key=lambda each: each.time)),
        *_refused_pods(records.refused_pods.get(subject.name, [])),
        *_wait_steps(waits),
        *_refusals(records.attempts.get(subject, [])),
        *(step for pod in pods for step in _pod_steps(records, pod)),
        *(step for job in jobs for step in _milestones(job)),
    ]
    causes = words.causes_of(waits)
    waited = f" In all, its pods waited {seconds(sum(causes.values()))}{words.shares(causes)}." if causes else ""
    summary = _summary(subject.name, jobs[-1] if jobs else None, pods, records.end) + waited
    return Story(subject, summary, sorted(steps, key=lambda step: step.time), causes)


def _summary(name: str, job: JobRow | None, pods: list[PodRow], end: float) -> str:
    started = sum(pod.started is not None for pod in pods)
    had = f"It has had {words.counted(len(pods), 'pod')}, and {started:,} started." if pods else "It has had no pods."
    if job is None:
        return f"Job {name}: {had}"
    outcome = _OUTCOMES.get(job.outcome, job.outcome)
    if job.started is not None:
        return f"Job {name} started after {seconds(job.started - job.submitted)}, and {outcome}. {had}"
    if job.outcome == "Waiting":
        return f"Job {name} has not started after {seconds(end - job.submitted)}. {had}"
    return f"Job {name} {outcome}, and did not start in this run. {had}"


def _milestones(job: JobRow) -> Iterator[Step]:
    if job.started is not None:
        yield Step(job.started, "started", "Enough of its pods ran for it to count as started.")
    if job.finished is not None:
        yield Step(job.finished, "ended", f"It {_OUTCOMES.get(job.outcome, job.outcome)}.")


def _refused_pods(notices: list[NoticeRow]) -> Iterator[Step]:
    if notices:
        whom = notices[0].name + (f" and {len(notices) - 1:,} more of its pods" if len(notices) > 1 else "")
        yield from words.notice_steps(notices[:1], whom)


def _wait_steps(waits: list[WaitRow]) -> Iterator[Step]:
    """Tell as one step the waits for one cause that touch or overlap."""
    runs: list[list[WaitRow]] = []
    latest: dict[str, tuple[list[WaitRow], float]] = {}
    for wait in waits:
        run, end = latest.get(wait.cause, ([], -1.0))
        if wait.start > end:
            runs.append(run := [])
        run.append(wait)
        latest[wait.cause] = run, max(end, wait.end)
    for run in (each for each in runs if each[0].cause != UNCOUNTED):
        start, end, cause = run[0].start, max(wait.end for wait in run), run[0].cause
        uncreated = defaultdict[float, int](int)
        for wait in run:
            uncreated[wait.end] += 0 if wait.uid else wait.pods
        made, never = len({wait.uid for wait in run} - {""}), max(uncreated.values())
        who = [words.counted(made, "pod")] * bool(made) + [f"{words.counted(never, 'uncreated pod')}"] * bool(never)
        took = f"{seconds(sum(wait.seconds for wait in run))}{' in all' if made + never > 1 else ''}"
        text = f"{' and '.join(who)} waited {took} for {words.WAITED_FOR.get(cause, cause)}."
        yield Step(start, "waited", text, end=end, cause=cause)


def _refusals(attempts: list[AttemptRow]) -> Iterator[Step]:
    """Tell as one step all the attempts that one replica refused with one message."""
    alike = defaultdict[tuple[str, str, str], list[AttemptRow]](list)
    for each in attempts:
        if not each.node:
            alike[each.scheduler, each.outcome, each.message].append(each)
    for rows in alike.values():
        pods = {each.pod for each in rows} - {""}
        whom = "it" if not pods else rows[0].pod if len(pods) == 1 else f"{len(pods):,} of its pods"
        joined = replace(rows[0], end=max(each.end for each in rows), count=sum(each.count for each in rows))
        yield replace(words.refusal(joined, whom), links=links(rows[0].pod))


def _pod_steps(records: Records, pod: PodRow) -> Iterator[Step]:
    later = (each.created for each in records.pods[Subject("pod", pod.key)] if each.created > pod.created)
    life, itself = PodLife(records, pod, min(later, default=float("inf"))), links(pod.key)
    for step in (*life.conflicts(pod.key), *life.own_notices(pod.key)):
        yield replace(step, links=[*itself, *step.links])
    who = f"{pod.key}, in place of {pod.replaces}," if pod.replaces else pod.key
    end = records.end if pod.finished is None else pod.finished
    if pod.started is None:
        yield Step(pod.created, "created", f"{who} was created, and {words.fate(pod)}.", itself, end)
    else:
        text = f"{who} started on {pod.node}, and {words.fate(pod)}."
        yield Step(pod.started, "ran", text, links(pod.key, node=pod.node), end)
