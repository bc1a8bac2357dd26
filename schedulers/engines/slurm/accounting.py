"""QOSs and associations, and the limits that they set."""

import re
from dataclasses import dataclass, field
from math import inf

from apiserver.model.input.fields import Field, suggestion
from apiserver.model.values.quantity import GPU
from schedulers.engines.batch.jobs import Job
from schedulers.engines.batch.keys import Keys, parse_slurm_time
from schedulers.engines.batch.limits import JOBS, Cap
from schedulers.engines.batch.tree import Branch
from schedulers.engines.slurm.conf import ACCOUNT, USER

ROOT = "root"
WALL = "wall"
GROUP, PER_USER, PER_JOB = "group", "user", "job"

Bounds = dict[tuple[str, str], float]  # by scope and resource

_TRES = re.compile(r"(cpu|mem|gres/gpu)=([0-9]{1,15}(?:\.[0-9]{1,9})?)([KMGTP]?)", re.IGNORECASE)
_TRES_KEYS = {"GrpTRES": GROUP, "MaxTRESPerUser": PER_USER, "MaxTRESPerJob": PER_JOB, "MaxTRES": PER_JOB}
_JOBS_KEYS = {"GrpJobs": GROUP, "MaxJobsPerUser": PER_USER, "MaxJobs": PER_USER}
_REASONS = {  # each follows the prefix QOS or Assoc
    GROUP: {"cpu": "GrpCpuLimit", "memory": "GrpMemLimit", GPU: "GrpGRES", JOBS: "GrpJobsLimit"},
    PER_USER: {"cpu": "MaxCpuPerUserLimit", "memory": "MaxMemoryPerUser", GPU: "MaxGRESPerUser"}
    | {JOBS: "MaxJobsPerUserLimit"},
    PER_JOB: {"cpu": "MaxCpuPerJobLimit", "memory": "MaxMemoryPerJob", GPU: "MaxGRESPerJob"}
    | {WALL: "MaxWallDurationPerJobLimit"},
}


@dataclass(frozen=True)
class Qos:
    """A quality of service: a priority, limits, and the QOSs that its jobs may preempt."""

    name: str
    priority: int = 0
    bounds: Bounds = field(default_factory=dict)
    denies: bool = False  # DenyOnLimit
    preempts: tuple[str, ...] = ()
    preempt_mode: str = ""
    grace: float = 0.0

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


Member = Branch[Association]  # an account or a user, in the tree of associations


def read_bounds(keys: Keys) -> Bounds:
    bounds: Bounds = {}
    for key, scope in _TRES_KEYS.items():
        for word in keys.words(key):
            if not (match := _TRES.fullmatch(word)):
                keys[key].fail(f"{word!r} is not a limit on cpu, mem or gres/gpu, such as cpu=64 or mem=100G")
            name, amount = match[1].lower(), float(match[2])
            if name == "mem":
                bounds[scope, "memory"] = amount * 1024 ** ("KMGTP".index(match[3].upper() or "M") + 1)
            else:
                amount *= 1024 ** ("KMGTP".index(match[3].upper()) + 1) if match[3] else 1
                bounds[scope, "cpu" if name == "cpu" else GPU] = amount * 1000
    bounds |= {(scope, JOBS): keys[key].integer() for key, scope in _JOBS_KEYS.items() if keys[key].given}
    for key in ("MaxWallDurationPerJob", "MaxWall"):
        if (seconds := keys[key].read(parse_slurm_time, inf)) < inf:
            bounds[PER_JOB, WALL] = seconds
    return bounds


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
        return Association(is_user, shares, keys["Priority"].integer(0), read_bounds(keys), qos)

    for keys in accounts:
        if (name := keys[ACCOUNT].text()) == ROOT:
            root.rules = association(keys, False)
        elif name in by_name:
            keys[ACCOUNT].fail(f"the account {name!r} is defined twice. Merge the two lines")
        else:
            by_name[name] = parent(keys["Parent"]).add(name, association(keys, False))
    for keys in users:
        parent(keys["Account"]).add(f"@{keys[USER].text()}", association(keys, True))
    return root


def caps_for(job: Job, qoses: list[Qos], member: Member) -> list[Cap]:
    """Return the job's caps.

    Of each kind of limit the first that is set holds: the QOSs' in order, then the user's, then the accounts'. The
    group limits of all the accounts above the user hold together.
    """
    caps: list[Cap] = []
    settled: set[tuple[str, str]] = set()
    for qos in qoses:
        for (scope, resource), most in qos.bounds.items():
            if (scope, resource) not in settled:
                group = qos.name, scope, job.user if scope == PER_USER else ""
                caps.append(Cap(None if scope == PER_JOB else group, resource, int(most), _reason(scope, resource)))
        settled.update(qos.bounds)
    for above in member.upwards():
        for (scope, resource), most in above.rules.bounds.items():
            if (scope, resource) not in settled:
                reason = _reason(scope, resource, "Assoc").replace("JobsPerUser", "Jobs")
                caps.append(Cap({GROUP: above, PER_USER: member}.get(scope), resource, int(most), reason))
        settled.update(kind for kind in above.rules.bounds if kind[0] != GROUP)
    return caps


def _reason(scope: str, resource: str, holder: str = "QOS") -> str:
    return holder + _REASONS[scope][resource]
