"""Checks the devices of the pods that run with ResourceClaims."""

from apiserver.model.change import Change
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import Claim, DeviceId, claim_uses, parse_claim
from apiserver.model.kinds import RESOURCE_CLAIMS
from emulator.measure.checks.invariants import InvariantChecker
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.measure.meters.conflicts import ConflictMeter
from emulator.spec.plan import Plan


class ClaimedDeviceChecker(Meter):
    """Finds a pod that starts without its claims, or on a device that a running pod has through another claim.

    Nothing in Kubernetes stops two schedulers from giving out one device, so under a model that checks no binding
    that is a conflict which went unnoticed. Anywhere else it breaks an invariant.
    """

    watches = (RESOURCE_CLAIMS,)
    dormant = ("ended",)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._conflicts, self._invariants = shared.meter(ConflictMeter), shared.meter(InvariantChecker)
        self._claims: dict[str, Claim] = {}
        self._users: dict[DeviceId, dict[str, str]] = {}  # the key of the claim, by that of each running pod
        self._in_use: dict[str, list[DeviceId]] = {}  # by the pod's key

    def changed(self, change: Change) -> None:
        if change.type == "DELETED":
            self._claims.pop(change.key, None)
        else:
            self._claims[change.key] = parse_claim(change.object)

    def started(self, life: PodLife, now: float) -> None:
        if "resourceClaims" in life.pod.shape.spec:
            self._check(life.pod, now, life.predates_run)

    def ended(self, life: PodLife, now: float) -> None:
        for device in self._in_use.pop(life.pod.key, ()):
            self._users[device].pop(life.pod.key, None)

    def _check(self, pod: Pod, now: float, predates_run: bool) -> None:
        self.wake()
        clash = None
        for entry, key, _ in claim_uses(pod):
            claim = self._claims.get(key)
            if not (predates_run or (claim and pod.uid in claim.reserved_for)):
                self._invariants.report(now, f"pod {pod.key} started, and its claim {entry} is not reserved for it")
            for device in claim.held if claim else ():
                users = self._users.setdefault(device, {})
                clash = clash or next(((device, rival) for rival, through in users.items() if through != key), None)
                users[pod.key] = key
                self._in_use.setdefault(pod.key, []).append(device)
        if clash and not predates_run:
            device, rival = clash
            if self.plan.prevents_clashes or not self._conflicts.count_unnoticed(pod, rival, str(device), now):
                self._invariants.report(now, f"pod {pod.key} started on device {device}, which pod {rival} holds")
