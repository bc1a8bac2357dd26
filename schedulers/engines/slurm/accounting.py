"""QOSs and associations, and the limits that they set."""

from dataclasses import dataclass, field

from apiserver.model.input.fields import Field, suggestion
from schedulers.engines.batch.keys import Keys
from schedulers.engines.batch.tree import Branch
from schedulers.engines.slurm.bounds import Bounds, read_bounds
from schedulers.engines.slurm.conf import ACCOUNT, USER

ROOT, NORMAL_QOS = "root", "normal"
DENY_ON_LIMIT, NO_RESERVE, OVER_PARTITION_QOS = "denyonlimit", "noreserve", "overpartqos"
OVER_MAX_NODES, OVER_MIN_NODES, OVER_MAX_TIME = "partitionmaxnodes", "partitionminnodes", "partitiontimelimit"
QOS_FLAGS = (DENY_ON_LIMIT, NO_RESERVE, OVER_PARTITION_QOS, OVER_MAX_NODES, OVER_MIN_NODES, OVER_MAX_TIME)


@dataclass(frozen=True)
class Qos:
    """A quality of service: a priority, limits, and the QOSs that its jobs may preempt."""

    name: str
    priority: int = 0
    bounds: Bounds = field(default_factory=dict)
    flags: frozenset[str] = frozenset()  # in lower case
    preempts: tuple[str, ...] = ()
    preempt_mode: str = ""
    grace: float = 0.0
    exempt_time: float | None = None
    usage_factor: float = 1.0

    def outranks(self, other: "Qos") -> bool:
        """Return whether this QOS may preempt the other, and not the other way round."""
        return other.name in self.preempts and self.name not in other.preempts


@dataclass(frozen=True)
class Association:
    """The shares and limits of an account, or of a user within an account."""

    is_user: bool = False
    shares: int = 1
    priority: int = 0
    bounds: Bounds = field(default_factory=dict)
    default_qos: str = ""
    qoses: tuple[str, ...] = ()  # those that its jobs may name, or none for those of its parent


Member = Branch[Association]  # an account or a user, in the tree of associations


def read_associations(accounts: list[Keys], users: list[Keys], known_qos: list[str]) -> Member:
    """Build the tree of accounts and users, and return its root.

    A parent must be defined before its children. Users' names in the tree start with @, so that none clashes with an
    account's.
    """
    root = Branch(ROOT, Association())
    by_name = {ROOT: root}

    def parent(named: Field) -> Member:
        name = named.text(ROOT)
        return by_name.get(name) or named.fail(f"no account {name!r} is defined above. {suggestion(name, by_name)}")

    def association(keys: Keys, is_user: bool) -> Association:
        qos = keys["DefaultQOS"].choice(known_qos) if keys["DefaultQOS"].given else ""
        shares = keys["Fairshare"].integer(keys["Shares"].integer(1))
        return Association(
            is_user, shares, keys["Priority"].integer(0), read_bounds(keys), qos, tuple(keys.words("QOS"))
        )

    for keys in accounts:
        if (name := keys[ACCOUNT].text()) == ROOT:
            root.rules = association(keys, False)
        elif name in by_name:
            keys[ACCOUNT].fail(f"the account {name!r} is defined twice. Merge the two lines")
        else:
            by_name[name] = parent(keys["Parent"]).add(name, association(keys, False))
    for keys in users:
        parent(keys["Account"]).add(f"@{keys[USER].text()}", association(keys, True))
    if f"@{ROOT}" not in root.children:  # every cluster has this user, whose share counts
        root.add(f"@{ROOT}", Association(is_user=True))
    return root
