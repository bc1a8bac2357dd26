"""Reads the `config` of the slurm engine."""

from dataclasses import dataclass
from math import inf

from apiserver.model.input.fields import Field
from schedulers.engine import ConfigSource
from schedulers.engines.batch.keys import Hosts, Keys, parse_slurm_time, warn_of_repeats, warn_of_unread
from schedulers.engines.batch.plugins import read_plugins
from schedulers.engines.batch.session import CANCEL, REQUEUE, SUSPEND
from schedulers.engines.slurm import conf as records
from schedulers.engines.slurm import idle_settings
from schedulers.engines.slurm.accounting import Member, Qos, read_associations, read_bounds
from schedulers.engines.slurm.conf import Conf
from schedulers.engines.slurm.idle_settings import BY_PARTITION, BY_QOS, ENFORCING, NOT_UP

OFF, GANG = "OFF", "GANG"
NORMAL_QOS = "normal"
FACTORS = ("Age", "Assoc", "Fairshare", "JobSize", "Partition", "QOS")

_WEEK = 7 * 86400.0
_TRES_NAMES = {"cpu": "cpu", "mem": "memory", "gres/gpu": "nvidia.com/gpu"}


@dataclass(frozen=True, eq=False)
class Partition:
    """One PartitionName record. Times are in seconds, and `hosts` is None for all nodes."""

    name: str
    hosts: Hosts | None = None
    tier: int = 1
    job_factor: int = 1
    max_time: float = inf
    default_time: float = inf
    up: bool = True
    qos: str = ""
    preempt_mode: str = ""
    grace: float = 0.0
    depth: int = 1  # jobs that may share a CPU by taking turns


@dataclass(frozen=True)
class Backfill:
    """The bf_ options of SchedulerParameters. Times are in seconds."""

    interval: float
    window: float
    resolution: float
    max_job_test: int
    reservations: float
    max_job_user: float
    max_job_part: float
    max_job_start: float


@dataclass(frozen=True)
class Multifactor:
    """The settings of priority/multifactor. Times are in seconds."""

    weights: dict[str, int]
    tres_weights: dict[str, float]
    max_age: float
    half_life: float
    period: float
    favors_small: bool
    fair_tree: bool
    dampening: int


@dataclass(frozen=True)
class SlurmSettings:
    """The whole configuration of the slurm engine."""

    queue_depth: int
    sched_interval: float
    backfill: Backfill | None
    multifactor: Multifactor | None
    partitions: dict[str, Partition]  # if empty, every name is a partition of all nodes
    default_partition: str
    weights: list[tuple[Hosts | None, int]]
    qoses: dict[str, Qos]  # if empty, every QOS name is accepted
    associations: Member
    enforces_limits: bool
    preempt_type: str  # empty for preempt/none
    preempt_mode: str
    exempt_time: float
    time_slice: float
    plugins: tuple[str, ...]


def read_settings(source: ConfigSource) -> SlurmSettings:
    conf = Conf(source)
    keys, parameters = conf.keys, _parameters(conf.keys, "SchedulerParameters")
    modes = [word.upper() for word in keys.words("PreemptMode")]
    preempt_type = _choice(keys["PreemptType"], ("preempt/none", BY_PARTITION, BY_QOS))
    if preempt_type != "preempt/none" and not _mode(keys):
        keys["PreemptType"].fail("needs a PreemptMode: CANCEL, REQUEUE or SUSPEND,GANG")
    qoses = {qos.name: qos for qos in map(_read_qos, conf.records[records.QOS])}
    qoses = {NORMAL_QOS: Qos(NORMAL_QOS)} | qoses if qoses else {}
    partitions = [_read_partition(each, list(qoses), GANG in modes) for each in conf.records[records.PARTITION]]
    defaults = [each[records.PARTITION].text() for each in conf.records[records.PARTITION] if each.flag("Default")]
    associations = read_associations(conf.records[records.ACCOUNT], conf.records[records.USER], list(qoses))
    enforces = any(word.lower() in ENFORCING for word in keys.words("AccountingStorageEnforce"))
    bounds = [*(qos.bounds for qos in qoses.values()), *(member.rules.bounds for member in associations.walk())]
    if any(bounds) and not enforces:
        source.warn(source.config, "limits have no effect without AccountingStorageEnforce=limits")
    if preempt_type == "preempt/none" and _mode(keys) not in ("", OFF):
        source.warn(keys["PreemptMode"], "preempts nothing without a PreemptType")
    backfills = _choice(keys["SchedulerType"], ("sched/backfill", "sched/builtin")) == "sched/backfill"
    is_basic = _choice(keys["PriorityType"], ("priority/multifactor", "priority/basic")) == "priority/basic"
    unread_flags: list[str] = []
    settings = SlurmSettings(
        queue_depth=parameters["default_queue_depth"].integer(100),
        sched_interval=parameters["sched_interval"].read(_interval, 60.0),
        backfill=_read_backfill(parameters) if backfills else None,
        multifactor=None if is_basic else _read_multifactor(keys, unread_flags),
        partitions={partition.name: partition for partition in partitions},
        default_partition=defaults[-1] if defaults else partitions[0].name if partitions else "",
        weights=[(Hosts.read(each[records.NODE]), each["Weight"].integer(1)) for each in conf.records[records.NODE]],
        qoses=qoses,
        associations=associations,
        enforces_limits=enforces,
        preempt_type="" if preempt_type == "preempt/none" else preempt_type,
        preempt_mode=_mode(keys),
        exempt_time=keys["PreemptExemptTime"].read(_zero_if_unlimited, 0.0),
        time_slice=float(keys["SchedulerTimeSlice"].integer(30, least=1)) if GANG in modes else 0.0,
        plugins=read_plugins(keys["Plugins"], conf.folder),
    )
    warn_of_unread(source, [*conf.unread(), *parameters.unread(), *unread_flags])
    conf.warn_of_repeats(source)
    warn_of_repeats(source, [parameters])
    idle_settings.warn_of_idle_words(source, conf, list(qoses), GANG in modes)
    idle_settings.warn_of_idle_preemption(source, conf, settings.preempt_type)
    weights = settings.multifactor.weights if settings.multifactor else {}
    idle_settings.warn_of_unweighted_factors(source, conf, weights, settings.preempt_type)
    return settings


def _parameters(keys: Keys, key: str) -> Keys:
    """Read a key whose value is a list of options, as in `a=1,b`."""
    given = keys[key]
    if isinstance(given.value, dict):
        return Keys(given.items(), given)
    pairs = (word.partition("=") for word in keys.words(key))
    return Keys(((name, Field(value, given.source, given.line, f"{key}.{name}")) for name, _, value in pairs), given)


def _choice(field: Field, known: tuple[str, ...]) -> str:
    return Field(field.text(known[0]).lower(), field.source, field.line, field.path).choice(known)


def _mode(keys: Keys) -> str:
    """Return the PreemptMode without GANG, or an empty string if there is none. YAML reads a bare OFF as false."""
    modes = [OFF if word == "false" else word.upper() for word in keys.words("PreemptMode")]
    for mode in modes:
        if mode not in (OFF, CANCEL, REQUEUE, SUSPEND, GANG, "CLUSTER"):
            keys["PreemptMode"].fail(f"{mode!r} is unknown. Known: OFF, CANCEL, REQUEUE, SUSPEND, GANG.")
    return next((mode for mode in modes if mode not in (GANG, "CLUSTER")), "")


def _interval(value: object) -> float:
    """Parse a number of seconds, where -1 means never."""
    if str(value) == "-1":
        return inf
    if not str(value).isdecimal() or len(str(value)) > 9:
        raise ValueError(f"{value!r} is not a whole number of seconds")
    return float(str(value))


def _zero_if_unlimited(value: object) -> float:
    return 0.0 if (seconds := parse_slurm_time(value)) == inf else seconds


def _read_backfill(parameters: Keys) -> Backfill | None:
    def most(key: str) -> float:
        return inf if parameters[key].text("").lower() == "unlimited" else parameters[key].integer(0) or inf

    backfill = Backfill(
        interval=parameters["bf_interval"].read(_interval, 30.0),
        window=parameters["bf_window"].integer(1440, least=1) * 60.0,
        resolution=parameters["bf_resolution"].integer(60, least=1),
        max_job_test=parameters["bf_max_job_test"].integer(500, least=1),
        reservations=most("bf_reservations"),
        max_job_user=most("bf_max_job_user"),
        max_job_part=most("bf_max_job_part"),
        max_job_start=most("bf_max_job_start"),
    )
    return backfill if backfill.interval < inf else None


def _read_multifactor(keys: Keys, unread: list[str]) -> Multifactor | None:
    """Return the settings, or None if no weight is set, as jobs are then ordered as by priority/basic."""
    flags, tres = [word.upper() for word in keys.words("PriorityFlags")], _parameters(keys, "PriorityWeightTRES")
    multifactor = Multifactor(
        weights={name: keys[f"PriorityWeight{name}"].integer(0, most=2**32 - 1) for name in FACTORS},
        tres_weights={resource: tres[name].number() for name, resource in _TRES_NAMES.items() if tres[name].given},
        max_age=keys["PriorityMaxAge"].read(parse_slurm_time, _WEEK),
        half_life=keys["PriorityDecayHalfLife"].read(_zero_if_unlimited, _WEEK),
        period=keys["PriorityCalcPeriod"].read(_zero_if_unlimited, 300.0)
        or keys["PriorityCalcPeriod"].fail("must be a finite time above 0, such as 5 (minutes)"),
        favors_small=keys.flag("PriorityFavorSmall"),
        fair_tree="NO_FAIR_TREE" not in flags,
        dampening=keys["FairShareDampeningFactor"].integer(1, least=1),
    )
    unread += [*tres.unread(), *(flag for flag in flags if flag not in ("NO_FAIR_TREE", "FAIR_TREE"))]
    return multifactor if any(multifactor.weights.values()) or multifactor.tres_weights else None


def _read_qos(keys: Keys) -> Qos:
    return Qos(
        name=keys[records.QOS].text(),
        priority=keys["Priority"].integer(0),
        bounds=read_bounds(keys),
        denies="denyonlimit" in map(str.lower, keys.words("Flags")),
        preempts=tuple(keys.words("Preempt")),
        preempt_mode=_mode(keys),
        grace=keys["GraceTime"].integer(0),
    )


def _read_partition(keys: Keys, qoses: list[str], slices: bool) -> Partition:
    max_time, priority = keys["MaxTime"].read(parse_slurm_time, inf), keys["Priority"].integer(1)
    depth = 1
    if slices and (shared := keys["OverSubscribe"]).text("NO").upper().startswith("FORCE"):
        depth = Field(shared.text().partition(":")[2] or 4, shared.source, shared.line, shared.path).integer(least=1)
    return Partition(
        name=keys[records.PARTITION].text(),
        hosts=Hosts.read(keys["Nodes"]),
        tier=keys["PriorityTier"].integer(priority),
        job_factor=keys["PriorityJobFactor"].integer(priority),
        max_time=max_time,
        default_time=keys["DefaultTime"].read(parse_slurm_time, max_time) or max_time,
        up=keys["State"].text("UP").upper() not in NOT_UP,
        qos=keys["QOS"].choice(qoses) if keys["QOS"].given else "",
        preempt_mode=_mode(keys),
        grace=keys["GraceTime"].integer(0),
        depth=depth,
    )
