"""A scenario's `controlPlane:`: how many requests each component allows itself to send to the API server."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from apiserver.model.input.fields import Field

UPSTREAM, UNLIMITED = "upstream", "unlimited"
# In reality no Kubernetes controller stands between these engines and their work.
EXEMPT_ENGINES = ("omega", "mapreduce", "slurm", "lsf", "yarn")

_LEAST_QPS = 0.001


class RateLimit(NamedTuple):
    """A client may send `burst` requests at once, and `qps` a second in the long run."""

    qps: float
    burst: int


class Capacity(NamedTuple):
    """The cores on which the control plane runs, and the CPU seconds that it spends on a write."""

    cores: int
    cpu_per_write: float


class ControlPlane(NamedTuple):
    """Each component's rate limit, or None for no limit. The defaults are those of a standard install."""

    controller_manager: RateLimit | None = RateLimit(20.0, 30)  # for each controller
    scheduler: RateLimit | None = RateLimit(50.0, 100)  # for each kube-scheduler
    kubelet: RateLimit | None = RateLimit(50.0, 100)  # for each node
    volcano_scheduler: RateLimit | None = RateLimit(2000.0, 2000)
    capacity: Capacity | None = None  # None: requests never wait for each other
    add_ons: Mapping[str, RateLimit | None] = {}  # by the add-on's name


_KEYS = {
    "controllerManager": "controller_manager",
    **{key: key for key in ("scheduler", "kubelet")},
    "volcanoScheduler": "volcano_scheduler",
}
_MOST_CORES = 10_000


def read_control_plane(section: Field, of_add_ons: Mapping[str, RateLimit]) -> ControlPlane:
    """Read `upstream`, `unlimited`, or a mapping that overrides some of upstream's values."""
    usual = ControlPlane(add_ons=dict(of_add_ons))
    if not isinstance(section.value, dict):
        is_unlimited = section.choice((UPSTREAM, UNLIMITED), UPSTREAM) == UNLIMITED
        return ControlPlane(None, None, None, None, add_ons=dict.fromkeys(of_add_ons)) if is_unlimited else usual
    section.only(*_KEYS, *of_add_ons, "capacity")
    limits: dict[str, Any] = {name: _read_limit(section[key], getattr(usual, name)) for key, name in _KEYS.items()}
    add_ons = {name: _read_limit(section[name], limit) for name, limit in of_add_ons.items()}
    return ControlPlane(**limits, capacity=_read_capacity(section["capacity"]), add_ons=add_ons)


def with_client_connection(limit: RateLimit | None, connection: Field) -> RateLimit | None:
    """Return the limit of a component whose own configuration has this `clientConnection`.

    As in client-go, zero stands for the default and a negative `qps` lifts the limit. An unlimited component stays so.
    """
    if connection["qps"].text("").startswith("-"):
        return None
    qps, burst = connection["qps"].number(0.0), connection["burst"].integer(0, most=2**31 - 1)
    return limit and RateLimit(_checked(qps, connection["qps"]) if qps else limit.qps, burst or limit.burst)


def _read_limit(field: Field, default: RateLimit | None) -> RateLimit | None:
    assert default
    if not isinstance(field.value, dict):
        return None if field.choice((UPSTREAM, UNLIMITED), UPSTREAM) == UNLIMITED else default
    qps = _checked(field.only("qps", "burst")["qps"].number(default.qps), field["qps"])
    return RateLimit(qps, field["burst"].integer(default.burst, least=1, most=2**31 - 1))


def _read_capacity(field: Field) -> Capacity | None:
    if not field.only("cores", "cpuPerWrite").given:
        return None
    return Capacity(field["cores"].integer(least=1, most=_MOST_CORES), field["cpuPerWrite"].duration())


def _checked(qps: float, field: Field) -> float:
    return qps if qps >= _LEAST_QPS else field.fail(f"must be at least {_LEAST_QPS}")
