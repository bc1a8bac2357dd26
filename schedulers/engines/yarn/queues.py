"""The rules of a queue, and the whole configuration."""

from dataclasses import dataclass, field
from math import inf

from apiserver.model.values.quantity import Resources
from schedulers.engines.batch.tree import Branch

ROOT, DEFAULT = "root", "default"


@dataclass(frozen=True)
class UserLimit:
    users: tuple[str, ...]  # or *
    resources: Resources
    applications: float = inf


@dataclass(frozen=True)
class Rules:
    """A share is a part of the parent's, or else amounts. A resource that is left out has no guarantee or maximum."""

    guaranteed: float | Resources = field(default_factory=dict)
    maximum: float | Resources = field(default_factory=dict)
    user_limit_factor: float = inf
    minimum_user_share: float = 1.0
    user_limits: tuple[UserLimit, ...] = ()
    applications: float = inf  # that may run at once
    master_share: float = inf
    fair: bool = False
    priority: int = 0
    preemptable: bool = True
    fenced: bool = False  # its applications preempt only within it
    preemption_delay: float = 30.0
    stopped: bool = False


Queue = Branch[Rules]


@dataclass(frozen=True)
class YarnSettings:
    root: Queue
    preempts: bool
    plugins: tuple[str, ...] = ()
    takes_any_queue: bool = False  # with no configuration, all jobs share the one queue
