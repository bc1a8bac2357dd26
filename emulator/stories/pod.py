"""A pod's story."""

from collections.abc import Iterator
from math import inf

from msgspec.structs import replace

from emulator.measure.meters.story.notices import LAUNCHED
from emulator.measure.meters.waiting.causes import BIND_LIMIT, CONFLICTS, CONTROLLER, KUBELET, NO_ROOM, QUOTA, UNCOUNTED
from emulator.measure.styles import seconds
from emulator.stories import sentences as words
from emulator.stories.launches import launch_before, led_to
from emulator.stories.records import Records
from emulator.stories.rows import AttemptRow, ConflictRow, NoticeRow, PodRow, WaitRow
from emulator.stories.story import Step, Story, Subject, links

_JUST_BEFORE = 5.0  # seconds before a pod's deletion in which its owners' notices are told
_NAME_THEIR_CHILDREN = ("Deployment", "CronJob")  # see `PodRow.grandparent_key`
_BETTER_TOLD = {"PreemptionByScheduler": "Preempted", "Evict": "PreemptionByScheduler"}  # by a notice of that reason


def pod_story(records: Records, subject: Subject) -> Story | None:
    """Tell of each pod that has had the name, one after another. The summary and the causes are the last pod's."""
    if not (pods := records.pods.get(subject)):
        return None
    ends = [*(pod.created for pod in pods[1:]), inf]
    lives = [PodLife(records, pod, end) for pod, end in zip(pods, ends, strict=True)]
    steps = sorted((step for life in lives for step in life.steps()), key=lambda step: step.time)
    earlier = f" It is the last of {len(pods):,} pods of that name." if len(pods) > 1 else ""
    return Story(subject, lives[-1].summary() + earlier, steps, words.causes_of(lives[-1].waits))


class PodLife:
    """One pod's rows. `name_ends` is when another pod took its name."""

    def __init__(self, records: Records, pod: PodRow, name_ends: float = inf) -> None:
        self._records, self._pod, self._name_ends = records, pod, name_ends
        self._self = Subject("pod", pod.key)
        self.waits = records.waits.get(pod.uid, []) if pod.uid else []
        self._wanted = pod.created if pod.wanted is None else pod.wanted
        self._waited_until = next(time for time in (pod.started, pod.left, records.end) if time is not None)
        self._notices = [each for each in records.notices.get(self._self, ()) if self._has_name_at(each.time)]
        self._attempts = [each for each in records.attempts.get(self._self, ()) if self._has_name_at(each.end)]

    def summary(self) -> str:
        pod, causes = self._pod, words.causes_of(self.waits)
        took = seconds(sum(causes.values()) if self._records.has_waits else self._waited_until - pod.created)
        if self._records.has_waits and pod.wanted is None:
            return f"Pod {pod.key} was in place when the run began, and {words.fate(pod)}."
        if pod.started is not None:
            return f"Pod {pod.key} started after {took}{words.shares(causes)}. It {words.fate(pod)}."
        if pod.left is None:
            return f"Pod {pod.key} has not started after {took}{words.shares(causes)}."
        return f"Pod {pod.key} never started, and {words.fate(pod)}. It waited {took}{words.shares(causes)}."

    def steps(self) -> Iterator[Step]:
        """Yield the steps in an order that is right for those that share a time."""
        pod, waits = self._pod, list(self._wait_steps())
        bound = inf if pod.bound is None else pod.bound
        if self._wanted < self._waited_until:
            yield from words.fault_steps(self._records.faults, self._wanted, self._waited_until)
        owners = list(words.notice_steps(self._owners_notices()))
        yield from (step for step in (*waits, *owners) if step.time < pod.created)
        yield from (step for step in owners if step.time == pod.created)
        yield self._creation()
        yield from self._refusals()
        conflicts = list(self.conflicts("it"))
        yield from (step for step in conflicts if step.time < bound)
        yield from (step for step in waits if pod.created <= step.time < bound)
        yield from (step for step in owners if step.time > pod.created)
        yield from self._victims()
        yield from self._on_its_node()
        yield from (step for step in waits if step.time >= bound)
        if pod.started is not None:
            ran_until = self._records.end if pod.finished is None else pod.finished
            yield Step(pod.started, "started", "It started.", end=ran_until)
        yield from (step for step in conflicts if step.time >= bound)
        yield from self.own_notices("it")
        yield from self._ending()

    def conflicts(self, whom: str) -> Iterator[Step]:
        """Tell the placements that were lost, joining each commit's verdict to its winner."""
        pod = self._pod
        found = [each for each in self._records.conflicts.get(self._self, ()) if self._has_name_at(each.time)]
        at_commit = {(each.time, each.scheduler): each for each in found if each.kind == "atCommit"}
        for lost in (each for each in self._attempts if each.node and each.outcome != "Bound"):
            known = at_commit.pop((lost.end, lost.scheduler), None) or at_commit.pop((lost.end, ""), None)
            conflict = replace(
                known or ConflictRow(lost.end, "atCommit", pod.key), node=lost.node, scheduler=lost.scheduler
            )
            yield words.conflict_step(conflict, whom, words.LOST.get(lost.outcome, lost.outcome))
        yield from (words.conflict_step(each, whom) for each in at_commit.values())
        message = next((each.message for each in self._notices if each.reason == pod.reason), pod.reason)
        for each in found:
            if each.kind != "atCommit":
                yield words.conflict_step(replace(each, node=pod.node), whom, message)

    def own_notices(self, whom: str) -> Iterator[Step]:
        """Tell the notices about the pod, but for those that another step tells as well."""
        reasons, said = {each.reason for each in self._notices}, {each.message for each in self._attempts}
        was_rejected = any(each.kind == "atKubelet" for each in self._records.conflicts.get(self._self, ()))
        kept: dict[tuple[object, ...], NoticeRow] = {}
        for each in self._notices:
            is_told = (each.reason == "FailedScheduling" and each.message in said) or (
                was_rejected and each.reason == self._pod.reason
            )
            if not is_told and each.reason != "NodeNotReady" and _BETTER_TOLD.get(each.reason) not in reasons:
                is_its_end = each.reason in (self._pod.reason, "Preempted")  # in both its status and an Event
                kept.setdefault((each.reason,) if is_its_end else (each.reason, each.time, each.message), each)
        return words.notice_steps(kept.values(), whom)

    def _has_name_at(self, time: float) -> bool:
        return self._pod.created <= time < self._name_ends

    def _creation(self) -> Step:
        pod = self._pod
        text = f"{pod.owner.replace('/', ' ')} created it" if pod.owner else "It was created"
        if pod.replaces:
            text += f", in place of {pod.replaces}"
        elif self._records.pods[self._self][0] is not pod:
            text += ", in place of an earlier pod of that name"
        is_own_job = pod.job == pod.name or not pod.job
        return Step(pod.created, "created", f"{text}.", links(pod.replaces, "" if is_own_job else pod.job_key))

    def _wait_steps(self) -> Iterator[Step]:
        pod = self._pod
        if not self._records.has_waits:
            bound = self._waited_until if pod.bound is None else pod.bound
            if bound > pod.created:
                yield Step(pod.created, "waited", self._waited(bound - pod.created, "a node", bound), end=bound)
            if self._waited_until > bound:
                took = self._waited_until - bound
                yield self._wait_step(WaitRow(pod.job_key, 1, KUBELET, bound, self._waited_until, took))
            return
        joined: list[WaitRow] = []
        for wait in self.waits:  # the end of the warm-up splits a wait in two
            index = next((i for i in (-1, -2)[: len(joined)] if joined[i].cause == wait.cause), None)
            if index is not None and joined[index].end == wait.start != pod.created:
                joined[index] = replace(joined[index], end=wait.end, seconds=joined[index].seconds + wait.seconds)
            else:
                joined.append(wait)
        yield from map(self._wait_step, joined)

    def _wait_step(self, wait: WaitRow) -> Step:
        pod, took, is_early = self._pod, seconds(wait.seconds), wait.start < self._pod.created
        if wait.cause == UNCOUNTED:
            why = "its Job backed off after a failure" if pod.replaces else "its controller got round to it"
            return Step(wait.start, "waited", f"{took} passed while {why}, which no figure counts.", end=wait.end)
        what = words.WAITED_FOR.get(wait.cause, wait.cause)
        if wait.cause == CONTROLLER:
            what = "its controller to create it"
        elif wait.cause == CONFLICTS and is_early:
            what = "its controller to create it, after a kubelet had rejected a pod of its job"
        elif wait.cause == QUOTA and is_early:
            what = "quota, before it could be created"
        elif wait.cause in ("schedulerQueue", BIND_LIMIT):
            what = f"the {'rate limit of ' if wait.cause == BIND_LIMIT else 'scheduler '}{pod.scheduler}"
        return Step(wait.start, "waited", self._waited(wait.seconds, what, wait.end), end=wait.end, cause=wait.cause)

    def _waited(self, took: float, what: str, until: float) -> str:
        is_open = until >= self._records.end and self._pod.started is None and self._pod.left is None
        return f"It {'has waited' if is_open else 'waited'} {seconds(took)} for {what}."

    def _owners_notices(self) -> list[NoticeRow]:
        pod, notices = self._pod, self._records.notices
        keys = dict.fromkeys((pod.job_key, pod.owner_key))
        every = [each for key in keys for each in notices.get(Subject("job", key), ())]
        if pod.grandparent_key not in keys:
            above = notices.get(Subject("job", pod.grandparent_key), ())
            every += (each for each in above if each.kind in _NAME_THEIR_CHILDREN and each.reason in words.HOLDS)
        every.sort(key=lambda each: each.time)
        since = self._wanted if self._records.has_waits else -inf
        told = [
            each
            for each in every
            if since
            <= each.time
            <= (pod.created if each.reason.startswith(("Failed", "Scaling")) else self._waited_until)
            or (pod.deleted is not None and max(pod.created, pod.deleted - _JUST_BEFORE) < each.time <= pod.deleted)
        ]
        is_unexplained = not any(each.reason in words.HOLDS for each in told)
        if is_unexplained and any(wait.cause == QUOTA and wait.start < pod.created for wait in self.waits):
            told[:0] = [each for each in every if each.time < since and each.reason in words.HOLDS][-1:]
        return told

    def _refusals(self) -> Iterator[Step]:
        pod, records = self._pod, self._records
        until = self._waited_until if pod.bound is None else pod.bound
        own = [each for each in self._attempts if not each.node]
        of_job = [each for each in records.job_attempts.get(pod.job_key, ()) if self._overlaps(each, until)]
        yield from (words.refusal(each, "it") for each in own)
        for step in (words.refusal(each, "its job") for each in of_job):
            yield replace(step, time=max(step.time, pod.created), end=step.end and min(step.end, until))
        held = [wait.start for wait in self.waits if wait.cause in (NO_ROOM, QUOTA) and wait.start >= pod.created]
        if held and not of_job and not any(each.start <= held[0] for each in own):
            yield from self._refusals_of_a_sibling(held[0], own[0].start if own else until)
        is_untried = records.has_attempts and pod.bound is None and pod.left is None and not (own or of_job or held)
        if is_untried and not self._attempts:
            known = "" if pod.scheduler in records.schedulers else ", which is none of the run's schedulers"
            yield Step(records.end, "notice", f"No scheduler has reported on it. It asks for {pod.scheduler}{known}.")

    def _refusals_of_a_sibling(self, since: float, until: float) -> Iterator[Step]:
        """Tell the verdicts on another pod of the job, which held for this pod too."""
        of_job = self._records.attempts.get(Subject("job", self._pod.job_key), ())
        refusals = [each for each in of_job if not each.node and each.start < until]
        if first := next((each for each in reversed(refusals) if each.start <= since), None):
            for each in (first, *(each for each in refusals if each.pod == first.pod and each.start > since)):
                step = words.refusal(replace(each, count=1), f"{each.pod}, of the same job")
                yield replace(step, time=max(since, each.start), end=None, links=links(each.pod))

    def _overlaps(self, attempt: AttemptRow, until: float) -> bool:
        """Return whether attempts on the pod's job were also on the pod. One that placed the pod does not count."""
        placed_at = next((each.start for each in self._attempts if each.outcome == "Bound"), until)
        return attempt.start < placed_at and attempt.end >= self._pod.created

    def _victims(self) -> Iterator[Step]:
        for each in self._records.mentions.get(self._pod.key, ()):
            if each.reason == "Preempted" and self._has_name_at(each.time):
                text = f"{each.by or 'A scheduler'} preempted {each.name} to make room for it."
                yield Step(each.time, "preempted", text, links(each.name))

    def _on_its_node(self) -> Iterator[Step]:
        pod = self._pod
        if pod.bound is None:
            return
        notices = self._records.notices.get(Subject("node", pod.node), [])
        added = next((each.time for each in reversed(notices) if each.reason == "Added" and each.time <= pod.bound), 0)
        if added > pod.created:
            launch = launch_before(added, notices)
            is_for_it = launch and any(led_to(launch, each, pod) for each in self._notices)
            text = f"Node {pod.node}{', which was launched for it,' if is_for_it else ''} joined the cluster."
            yield Step(added, "launched", text, links(node=pod.node))
        by = next((each.scheduler for each in self._attempts if each.outcome == "Bound"), "")
        text = f"{by} bound it to {pod.node}." if by else f"It was bound to {pod.node}."
        if self._records.knows_all_nodes and not notices:
            text += " The cluster has never had such a node."
        yield Step(pod.bound, "bound", text, links(node=pod.node))
        before = [each for each in notices if each.time < pod.bound and each.reason in ("Down", "Silent", "Up")][-1:]
        during = [each for each in notices if pod.bound <= each.time <= (inf if pod.left is None else pod.left)]
        told = [*(each for each in before if each.reason != "Up"), *during]
        yield from words.notice_steps(each for each in told if each.reason not in ("Added", "NodeNotReady", LAUNCHED))

    def _ending(self) -> Iterator[Step]:
        pod = self._pod
        if pod.deleted is not None and pod.deleted != pod.finished:
            yield Step(pod.deleted, "ended", "Its deletion began.")
        if pod.finished is not None:
            yield Step(pod.finished, "ended", f"It {words.fate(pod)}.")
        if successor := next(iter(self._records.replacements.get(pod.key, ())), None):
            then = words.fate(successor) if successor.started is None else f"started on {successor.node}"
            text = f"{successor.key} replaced it, and {then}."
            yield Step(successor.created, "replaced", text, links(successor.key, node=successor.node))
