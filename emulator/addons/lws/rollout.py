"""How far a rolling update may go: the partition and the replicas of the leaders' StatefulSet."""

from itertools import takewhile
from typing import NamedTuple

from emulator.addons.lws.api import SetSpec
from emulator.controllers.workloads.templates import scaled


class GroupState(NamedTuple):
    """Whether all the pods of a group are ready, and of the newest revision."""

    is_ready: bool = False
    is_updated: bool = False


class Step(NamedTuple):
    """The groups from `partition` up are to be of the newest revision."""

    partition: int
    replicas: int


def next_step(spec: SetSpec, last: Step, groups: list[GroupState], is_revised: bool, was_scaled: bool) -> Step:
    """Return the step after `last`. `groups` has the state of each of its replicas."""
    rolling, wanted = spec.rollout_strategy.rolling_update_configuration, spec.replicas
    surge = min(scaled(rolling.max_surge, wanted, round_up=True), wanted)
    unavailable = scaled(rolling.max_unavailable, wanted, round_up=False)
    unready = wanted if is_revised else wanted - sum(map(all, groups[:wanted]))
    with_surge = wanted + (surge if unready > surge else max(0, unready - unavailable))
    if is_revised:
        step = Step(min(wanted, last.replicas), wanted if last.replicas < wanted else with_surge)
    elif last == (0, wanted) or last.replicas < wanted:
        step = Step(last.partition, wanted)
    elif was_scaled:
        step = Step(min(last.partition, wanted + surge), with_surge)
    else:
        step = Step(min(last.partition, _partition(groups, unavailable + last.replicas - wanted)), with_surge)
    return step._replace(partition=max(step.partition, rolling.partition))


def _partition(groups: list[GroupState], at_once: int) -> int:
    """Return the lowest partition that leaves at most `at_once` groups out of service."""
    done = len(list(takewhile(all, reversed(groups))))
    lowest = max(0, len(groups) - done - at_once)
    partition = lowest + sum(not each.is_ready for each in groups[:lowest])
    for index in range(min(partition, len(groups) - 1), lowest - 1, -1):
        if groups[index].is_ready and not groups[index].is_updated:
            break
        partition = index  # a group that is down already costs nothing to update
    return partition
