"""The nodes, pods and disruption budgets that a drain looks at, and a way to wait for their changes."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from apiserver.client.clocks.clock import resolve
from apiserver.client.context import Context
from apiserver.client.informer import Informer, start_all, unparsed
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.kinds import DISRUPTION_BUDGETS, NODES, PODS
from apiserver.model.objects import Obj, key_of


class ClusterView:
    """Follows the cluster by watches. A task that waits here holds no timer, so it keeps no run going."""

    def __init__(self, context: Context) -> None:
        self._informers = (
            Informer(context, NODES, unparsed, self._node_changed),
            Informer(context, PODS, parse_pod, self._pod_changed),
            Informer(context, DISRUPTION_BUDGETS, unparsed, self._budget_changed),
        )
        self.nodes, self.budgets = self._informers[0].objects, self._informers[2].objects
        self.pods_on: dict[str, dict[str, Pod]] = defaultdict(dict)  # by node, then UID
        self._waiting: dict[tuple[str, str], dict[asyncio.Future[None], None]] = {}

    async def start(self) -> None:
        await start_all(*self._informers)

    @property
    def budgets_version(self) -> int:
        """The resourceVersion up to which the view has seen the budgets' changes."""
        return self._informers[2].version

    def latest(self, pod: Pod) -> Pod | None:
        """Return a bound pod as it is now, or None if it is gone."""
        return self.pods_on[pod.node].get(pod.uid)

    async def until(self, holds: Callable[[], object], *objects: tuple[str, str]) -> None:
        """Return once the condition holds. It is tested after each change of the objects, given by resource and key."""
        while not holds():
            changed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            for each in objects:
                self._waiting.setdefault(each, {})[changed] = None
            try:
                await changed
            finally:
                for each in objects:
                    del self._waiting[each][changed]
                    if not self._waiting[each]:
                        del self._waiting[each]

    def _wake(self, resource: str, key: str) -> None:
        for changed in self._waiting.get((resource, key), ()):
            resolve(changed, None)

    def _node_changed(self, old: Obj | None, new: Obj | None) -> None:
        self._wake(NODES, key_of(new or old or {}))

    def _budget_changed(self, old: Obj | None, new: Obj | None) -> None:
        self._wake(DISRUPTION_BUDGETS, key_of(new or old or {}))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and new.node:
            self.pods_on[new.node][new.uid] = new
            self._wake(PODS, new.key)
        elif old and new is None:
            self.pods_on[old.node].pop(old.uid, None)
            self._wake(PODS, old.key)
