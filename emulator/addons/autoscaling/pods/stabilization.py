"""An HPA's stabilization windows, and its limits on how fast it scales."""

import math

from apiserver.model.objects import EMPTY, Obj

Verdict = tuple[bool, str, str]

DOWNSCALE_STABILIZATION_SECONDS = 300
_DOUBLE = {"type": "Percent", "value": 100, "periodSeconds": 15}
_UP: Obj = {"stabilizationWindowSeconds": 0, "policies": [{"type": "Pods", "value": 4, "periodSeconds": 15}, _DOUBLE]}
_DOWN: Obj = {"stabilizationWindowSeconds": DOWNSCALE_STABILIZATION_SECONDS, "policies": [_DOUBLE]}
_LONGEST_MEMORY_SECONDS = 3600
_LIMITS = {
    "DesiredWithinRange": "the desired count is within the acceptable range",
    "TooFewReplicas": "the desired replica count is less than the minimum replica count",
    "TooManyReplicas": "the desired replica count is more than the maximum replica count",
    "ScaleUpLimit": "the desired replica count is increasing faster than the maximum scale rate",
    "ScaleDownLimit": "the desired replica count is decreasing faster than the maximum scale rate",
}
_STABILIZED = "recent recommendations were {} than current one, applying the {} recent recommendation".format
_ABILITIES = {
    "ReadyForNewScale": "recommended size matches current size",
    "ScaleUpStabilized": _STABILIZED("lower", "lowest"),
    "ScaleDownStabilized": _STABILIZED("higher", "highest"),
}


class Stabilizer:
    """Remembers one HPA's recent recommendations and rescales, and holds a new proposal to them."""

    def __init__(self, now: float, first_seen: int) -> None:
        self.last_made = {first_seen: now}  # when each count was last recommended
        self.rescales: list[tuple[float, int]] = []
        self.next_change = math.inf  # when the same recommendation may have another outcome

    def stabilize(self, spec: Obj, current: int, proposal: int, now: float) -> tuple[int, Verdict, Verdict]:
        """Return the replicas to have, and the conditions AbleToScale and ScalingLimited."""
        behavior = spec.get("behavior")
        up, down = _UP | (behavior or EMPTY).get("scaleUp", {}), _DOWN | (behavior or EMPTY).get("scaleDown", {})
        windows = up["stabilizationWindowSeconds"], down["stabilizationWindowSeconds"]
        self.last_made = {count: at for count, at in self.last_made.items() if at > now - max(windows)} | {
            proposal: now
        }
        self.rescales = [each for each in self.rescales if each[0] > now - _LONGEST_MEMORY_SECONDS]
        lately = [[n for n, at in self.last_made.items() if at > now - window or n == proposal] for window in windows]
        stable = max(lately[1]) if behavior is None else min(max(current, min(lately[0])), max(lately[1]))
        most = max(2 * current, 4) if behavior is None else max(current, self._reach(up, current, now, 1))
        least = 0 if behavior is None else min(current, self._reach(down, current, now, -1))
        desired, limit = stable, "DesiredWithinRange"
        if stable > min(most, spec["maxReplicas"]):
            desired, limit = (
                min(most, spec["maxReplicas"]),
                "ScaleUpLimit" if most < spec["maxReplicas"] else "TooManyReplicas",
            )
        elif stable < max(least, spec["minReplicas"]):
            desired, limit = (
                max(least, spec["minReplicas"]),
                "ScaleDownLimit" if least > spec["minReplicas"] else "TooFewReplicas",
            )
        ends = [at + window for n, at in self.last_made.items() for window in windows if n != proposal != stable]
        if limit.startswith("Scale"):
            ends += [
                at + each["periodSeconds"] for at, _ in self.rescales for each in (*up["policies"], *down["policies"])
            ]
        self.next_change = min((end for end in ends if end > now), default=math.inf)
        able = (
            "ReadyForNewScale"
            if stable == proposal
            else "ScaleUpStabilized"
            if stable < proposal
            else "ScaleDownStabilized"
        )
        return desired, (True, able, _ABILITIES[able]), (desired != stable, limit, _LIMITS[limit])

    def _reach(self, rules: Obj, current: int, now: float, sign: int) -> int:
        if rules.get("selectPolicy") == "Disabled":
            return current
        reaches = []
        for policy in rules["policies"]:
            start = current - sum(change for at, change in self.rescales if at > now - policy["periodSeconds"])
            if policy["type"] == "Pods":
                reaches.append(start + sign * policy["value"])
            else:
                reaches.append((math.ceil if sign > 0 else int)(start * (1 + sign * policy["value"] / 100)))
        choose = min if rules.get("selectPolicy") == "Min" else max
        return sign * int(choose((sign * reach for reach in reaches), default=sign * current))
