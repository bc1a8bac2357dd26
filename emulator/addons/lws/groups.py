"""Indexes one LeaderWorkerSet's pods by group, so that a sync reads only the groups that have changed."""

from dataclasses import dataclass, field

from apiserver.model.core.pod import Pod
from apiserver.model.objects import Labels
from emulator.addons.lws import api
from emulator.addons.lws.rollout import GroupState


def group_index(labels: Labels) -> int | None:
    return int(text) if (text := labels.get(api.GROUP_INDEX, "")).isdecimal() else None


@dataclass
class Groups:
    """Each mapping is by the group's index. `states` and `outdated` are as the last sync found them."""

    members: dict[int, dict[str, Pod]] = field(default_factory=dict)
    states: dict[int, GroupState] = field(default_factory=dict)  # of the groups that have a leader
    outdated: set[int] = field(default_factory=set)  # the groups whose leader is of an older revision
    changed: set[int] = field(default_factory=set)
    basis: object = None  # what the last sync knew of the set itself

    def add(self, pod: Pod) -> None:
        if (index := group_index(pod.labels)) is not None:
            self.members.setdefault(index, {})[pod.name] = pod
            self.changed.add(index)

    def remove(self, pod: Pod) -> None:
        if (index := group_index(pod.labels)) is not None and index in self.members:
            self.members[index].pop(pod.name, None)
            self.changed.add(index)
            if not self.members[index]:
                del self.members[index]

    def take_changed(self, basis: object) -> dict[int, Pod]:
        """Forget the states of the changed groups, and return their leaders. A new `basis` changes every group."""
        changed = self.changed if basis == self.basis else {*self.members, *self.states}
        self.basis, self.changed = basis, set()
        self.outdated -= changed
        leaders: dict[int, Pod] = {}
        for index in sorted(changed):
            self.states.pop(index, None)
            for pod in self.members.get(index, {}).values():
                if pod.labels.get(api.WORKER_INDEX) == "0":
                    leaders[index] = pod
                    break
        return leaders
