"""The parsed configuration of the yarn engine."""

from dataclasses import dataclass, field
from math import inf

from apiserver.model.values.quantity import Resources
from schedulers.engines.batch.tree import Branch

ROOT, DEFAULT = "root", "default"


@dataclass(frozen=True)
class UserLimit:
    """One entry of a YuniKorn queue's `limits`, which holds for each of its users separately."""

    users: tuple[str, ...]  # * stands for every user
    resources: Resources
    applications: float = inf


@dataclass(frozen=True)
class Rules:
    """One queue's settings.

    `guaranteed` and `maximum` are each a fraction of the parent's, or else amounts. A resource that the amounts leave
    out has no guarantee or maximum.
    """

    guaranteed: float | Resources = field(default_factory=dict)
    maximum: float | Resources = field(default_factory=dict)
    user_limit_factor: float = inf
    minimum_user_share: float = 1.0
    user_limits: tuple[UserLimit, ...] = ()
    applications: float = inf  # how many may run at once
    master_share: float = inf
    fair: bool = False
    priority: int = 0
    preemptable: bool = True
    fenced: bool = False  # the queue's applications preempt only within the queue
    preemption_delay: float = 30.0
    stopped: bool = False


Queue = Branch[Rules]


@dataclass(frozen=True)
class PlacementRule:
    """One way to name a queue. The first rule whose queue exists, or may be created, places the application."""

    name: str
    value: str = ""
    creates: bool = False
    parent: "PlacementRule | None" = None
    users: tuple[str, ...] = ()  # the rule holds for these users alone, or with `denies` for all others
    denies: bool = False


@dataclass(frozen=True)
class YarnSettings:
    """The tree of queues, and the settings that hold for all of them."""

    root: Queue
    preempts: bool
    plugins: tuple[str, ...] = ()
    placement_rules: tuple[PlacementRule, ...] = ()  # YuniKorn's, which place every application
    mappings: tuple[PlacementRule, ...] = ()  # YARN's, which place those that name no queue
    mappings_override: bool = False  # the mappings place those that name one too
    takes_any_queue: bool = False  # with no configuration, all jobs share the one queue
