"""The controllers of Koordinator's quotas, which run in its scheduler: one reports, and one revokes what was lent."""

from collections.abc import Iterable

from msgspec import json

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.koordinator.quota import DEFAULT, PREEMPTIBLE, PREFIX, SYSTEM, Quota
from apiserver.model.apis.koordinator.reservation import RESERVE_POD
from apiserver.model.apis.quota_kinds import KOORDINATOR_QUOTAS
from apiserver.model.core.pod import REVOKED, Pod
from apiserver.model.kinds import PODS
from apiserver.model.objects import EMPTY
from apiserver.model.values.quantity import Resources, add_resources, format_resources
from schedulers.engines.kube.api import Handle
from schedulers.engines.kube.framework.candidate import importance
from schedulers.engines.kube.plugins.quotas.ledger import Balance, Ledger
from schedulers.engines.kube.plugins.quotas.tree import exceeded
from schedulers.proposal import submit_advisory

_SYNC_SECONDS = 1.0


def pods_to_revoke(pods: Iterable[Pod], used: Resources, limit: Resources) -> list[Pod]:
    """Take the least important pods until the quota is within its limit, then give back each that still fits."""
    used, taken = dict(used), []
    for pod in sorted(pods, key=importance, reverse=True):
        if exceeded(used, limit) and pod.labels.get(PREEMPTIBLE) != "false":
            add_resources(used, pod.shape.requests, -1)
            taken.append(pod)
    revoked = []
    for pod in reversed(taken):
        add_resources(used, pod.shape.requests)
        if exceeded(used, limit):
            add_resources(used, pod.shape.requests, -1)
            revoked.append(pod)
    return revoked


class QuotaMonitor:
    """Syncs a second after a change. `delay` is how long a quota may exceed its runtime quota, or None for ever."""

    def __init__(self, context: Context, handle: Handle, ledger: Ledger, delay: float | None) -> None:
        self._context, self._handle, self._ledger, self._delay = context, handle, ledger, delay
        self._next_sync: Timer | None = None
        self._revocations: dict[str, Timer] = {}  # by the name of each quota that is over its runtime quota
        self._last_revoked: dict[str, list[str]] = {}  # the UIDs, by the name of the quota

    def start(self) -> None:
        self._ledger.on_change = self._changed
        self._handle.catalog.listeners[KOORDINATOR_QUOTAS].append(self._changed)
        self._handle.on_cell_change.append(self._changed)
        self._changed()

    def stop(self) -> None:
        self._handle.catalog.listeners[KOORDINATOR_QUOTAS].remove(self._changed)
        self._handle.on_cell_change.remove(self._changed)
        for timer in filter(None, (self._next_sync, *self._revocations.values())):
            timer.cancel()

    def _changed(self, *_: object) -> None:
        if not self._next_sync:
            self._next_sync = self._context.clock.call_later(_SYNC_SECONDS, self._sync)

    def _sync(self) -> None:
        self._next_sync, balance = None, self._ledger.balance()
        for name, quota in self._ledger.tree.quotas.items():
            if quota.raw:
                self._report(quota, balance)
            if self._delay is None or quota.is_parent or name in (DEFAULT, SYSTEM):
                continue
            if not exceeded(balance.used[name], balance.limit[name]):
                if timer := self._revocations.pop(name, None):
                    timer.cancel()
            elif name not in self._revocations:
                self._revocations[name] = self._context.clock.call_later(self._delay, self._revoke, name)

    def _report(self, quota: Quota, balance: Balance) -> None:
        def of(amounts: dict[str, Resources]) -> dict[str, str]:
            return format_resources({name: amounts[quota.name].get(name, 0) for name in sorted(quota.max)})

        shown = {"runtime": balance.limit, "request": balance.request, "non-preemptible-used": balance.non_preemptible}
        annotations = {PREFIX + key: json.encode(of(amounts)).decode() for key, amounts in shown.items()}
        client, raw = self._context.client, quota.raw
        if not annotations.items() <= (raw["metadata"].get("annotations") or EMPTY).items():
            submit_advisory(client, requests.patch(KOORDINATOR_QUOTAS, raw, {"metadata": {"annotations": annotations}}))
        if (used := of(balance.used)) != (before := (raw.get("status") or EMPTY).get("used") or {}):
            status = {"used": dict.fromkeys(before) | used}
            submit_advisory(client, requests.patch_status(KOORDINATOR_QUOTAS, raw, status, "koord-scheduler"))

    def _revoke(self, name: str) -> None:
        del self._revocations[name]
        if name not in self._ledger.tree.quotas:
            return
        balance, placed = self._ledger.balance(), self._handle.cell.pods.values()
        pods = [
            each for each in placed if RESERVE_POD not in each.annotations and self._ledger.quota_of(each).name == name
        ]
        revoked = pods_to_revoke(pods, balance.used[name], balance.limit[name])
        for pod in revoked:
            self._context.log("revoking %s from the quota %s", pod.key, name)
            if REVOKED not in pod.annotations:
                mark = {"metadata": {"annotations": {REVOKED: name}}}
                submit_advisory(self._context.client, requests.patch(PODS, pod.raw, mark))
            submit_advisory(self._context.client, requests.evict(pod.raw))
        if revoked and self._delay:
            # A disruption budget may refuse the same evictions for ever, which must not keep a run going.
            uids = [pod.uid for pod in revoked]
            again = uids == self._last_revoked.get(name)
            self._last_revoked[name] = uids
            self._revocations[name] = self._context.clock.call_later(self._delay, self._revoke, name, background=again)
