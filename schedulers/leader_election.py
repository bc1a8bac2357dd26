"""Reads upstream's `leaderElection`."""

from collections.abc import Callable

from apiserver.model.input.fields import Field
from apiserver.model.values.names import dns_label_fault, subdomain_fault
from schedulers.settings import Election

_JITTER = 1.2  # client-go's JitterFactor, with which it validates retryPeriod


def read_election(section: Field) -> Election | None:
    """Return the election's settings, or None if `leaderElect` is false."""
    section.only(
        *("leaderElect", "resourceName", "resourceNamespace", "resourceLock"),
        *("leaseDuration", "renewDeadline", "retryPeriod"),
    )
    if not section["leaderElect"].flag(True):
        return None
    default = Election()
    section["resourceLock"].choice(("leases",), "leases")
    election = Election(
        _name(section["resourceName"], default.lease, subdomain_fault),
        _name(section["resourceNamespace"], default.namespace, dns_label_fault),
        section["leaseDuration"].duration(default.lease_duration),
        section["renewDeadline"].duration(default.renew_deadline),
        section["retryPeriod"].duration(default.retry_period),
    )
    if election.lease_duration <= election.renew_deadline:
        section["leaseDuration"].fail("must be greater than renewDeadline")
    if not election.retry_period:
        section["retryPeriod"].fail("must be more than 0")
    if election.renew_deadline <= election.retry_period * _JITTER:
        section["renewDeadline"].fail(f"must be greater than retryPeriod times {_JITTER}")
    return election


def _name(field: Field, default: str, fault_of: Callable[[str], str | None]) -> str:
    name = field.text(default)
    return field.fail(f"{name!r} is not a name: {fault}") if (fault := fault_of(name)) else name
