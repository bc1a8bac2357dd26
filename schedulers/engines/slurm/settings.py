"""Reads the `config` of the slurm engine."""

from dataclasses import dataclass
from math import inf

from apiserver.model.input.fields import Field
from schedulers.engine import ConfigSource
from schedulers.engines.batch.keys import Keys, parse_slurm_time, warn_of_repeats
from schedulers.engines.batch.plugins import read_plugins
from schedulers.engines.slurm import conf as records
from schedulers.engines.slurm import idle_settings
from schedulers.engines.slurm.accounting import NORMAL_QOS, Member, Qos, read_associations
from schedulers.engines.slurm.bounds import read_bounds
from schedulers.engines.slurm.conf import Conf, choice, count_or_unlimited
from schedulers.engines.slurm.idle_settings import BY_PARTITION, BY_QOS, ENFORCING
from schedulers.engines.slurm.ignored import warn_of_ignored
from schedulers.engines.slurm.nodes import NodeLine, NodeSets, read_node_lines
from schedulers.engines.slurm.partitions import GANG, OFF, WITHIN, Memory, Partition, read_partition, read_preempt_mode
from schedulers.engines.slurm.tres import read_weights

FACTORS = ("Age", "Assoc", "Fairshare", "JobSize", "Partition", "QOS")

_WEEK = 7 * 86400.0
_PRIORITY_FLAGS = (
    *("FAIR_TREE", "NO_FAIR_TREE", "SMALL_RELATIVE_TO_TIME", "MAX_TRES", "INCR_ONLY", "ACCRUE_ALWAYS"),
    *(f"NO_NORMAL_{each}" for each in ("ALL", "ASSOC", "PART", "QOS", "TRES")),
)
_CONSUMABLES = ("CR_CPU", "CR_Core", "CR_Socket", "CR_Memory", "CR_CPU_Memory", "CR_Core_Memory", "CR_Socket_Memory")


@dataclass(frozen=True)
class Select:
    """SelectType and its parameters."""

    whole_nodes: bool  # select/linear
    whole_sockets: bool
    by_cores: bool  # under GANG, jobs are in each other's way by their particular cores, and not by counts
    is_given: bool  # SelectType or its parameters say what is consumable
    counts_memory: bool  # jobs cannot share memory
    allocates_memory: bool  # a …_Memory parameter is given, so a job without a request or a default gets all
    one_task_per_core: bool
    serial_at_end: bool


@dataclass(frozen=True)
class MainPass:
    """The SchedulerParameters of the main pass, and those that it shares with backfill. Times are in seconds."""

    interval: float
    depth: int
    partition_depth: float
    max_job_start: float
    stops_at_limit: bool
    min_age_reserve: float
    min_priority_reserve: float


@dataclass(frozen=True)
class Backfill:
    """The bf_ options of SchedulerParameters. Times are in seconds."""

    interval: float
    window: float
    resolution: float
    max_job_test: int
    reservations: float
    partition_reservations: float
    max_job_user: float
    max_job_part: float
    max_job_user_part: float
    max_job_assoc: float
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
    flags: frozenset[str]
    dampening: int


@dataclass(frozen=True)
class Preemption:
    """Who is preempted, and how. Times are in seconds."""

    type: str  # empty for preempt/none
    mode: str
    within: frozenset[str] | None  # the QOSs whose jobs preempt each other by priority, or None for all
    exempt_time: float
    youngest_first: bool
    strict_order: bool
    reorder_count: int
    requeues: bool  # JobRequeue
    requeue_delay: float


@dataclass(frozen=True)
class SlurmSettings:
    """The whole configuration of the slurm engine."""

    select: Select
    main_pass: MainPass
    backfill: Backfill | None
    multifactor: Multifactor | None
    preemption: Preemption
    whole_cluster: Partition  # what a job's partition is if none is defined
    partitions: dict[str, Partition]
    default_partition: str
    refuses_over_partition: str  # EnforcePartLimits: NO, ANY or ALL
    nodes: list[NodeLine]
    licenses: dict[str, int]
    qoses: dict[str, Qos]  # if empty, every QOS name is accepted
    associations: Member
    enforces_limits: bool
    enforces_qos: bool
    time_slice: float  # 0 without GANG
    plugins: tuple[str, ...]


def read_settings(source: ConfigSource) -> SlurmSettings:
    conf = Conf(source)
    keys, lines = conf.keys, conf.records[records.PARTITION]
    parameters, selecting = _parameters(keys, "SchedulerParameters"), _parameters(keys, "SelectTypeParameters")
    qoses = {qos.name: qos for qos in map(_read_qos, conf.records[records.QOS])}
    qoses = {NORMAL_QOS: Qos(NORMAL_QOS)} | qoses if qoses else {}
    nodes = read_node_lines(conf)
    memory = Memory.read(keys, "Def"), Memory.read(keys, "Max")
    cluster = Partition("", default_memory=memory[0], max_memory=memory[1], least_loaded=selecting.has("CR_LLN"))
    node_sets = NodeSets(conf, nodes)
    partitions = [read_partition(each, cluster, node_sets, list(qoses)) for each in lines]
    enforced = {word.lower() for word in keys.words("AccountingStorageEnforce")}
    backfills = choice(keys["SchedulerType"], ("sched/backfill", "sched/builtin")) == "sched/backfill"
    backfill, flags = _read_backfill(parameters), _parameters(keys, "PriorityFlags")
    part_limits = choice(keys["EnforcePartLimits"], ("NO", "ANY", "ALL", "YES"))
    time_slice = float(keys["SchedulerTimeSlice"].integer(30, least=1))
    settings = SlurmSettings(
        select=_read_select(keys, selecting, parameters),
        main_pass=_read_main_pass(parameters),
        backfill=backfill if backfills and backfill.interval < inf else None,
        multifactor=_read_multifactor(keys, flags),
        preemption=_read_preemption(conf, parameters),
        whole_cluster=cluster,
        partitions={partition.name: partition for partition in partitions},
        default_partition=["", *(each[records.PARTITION].text() for each in lines if each.flag("Default"))][-1],
        refuses_over_partition=part_limits.replace("YES", "ANY"),
        nodes=nodes,
        licenses=keys["Licenses"].read(parse_licenses, {}),
        qoses=qoses,
        associations=read_associations(conf.records[records.ACCOUNT], conf.records[records.USER], list(qoses)),
        enforces_limits=not enforced.isdisjoint(ENFORCING),
        enforces_qos=not enforced.isdisjoint(("qos", "all")),
        time_slice=time_slice if _parameters(keys, "PreemptMode").has(GANG) else 0.0,
        plugins=read_plugins(keys["Plugins"], conf.folder),
    )
    warn_of_ignored(source, conf, [parameters, selecting, flags])
    conf.warn_of_repeats(source)
    warn_of_repeats(source, [parameters])
    bounds = [*(qos.bounds for qos in qoses.values()), *(each.rules.bounds for each in settings.associations.walk())]
    if any(bounds) and not settings.enforces_limits:
        source.warn(source.config, "limits have no effect without AccountingStorageEnforce=limits")
    if not settings.preemption.type and settings.preemption.mode not in ("", OFF):
        source.warn(keys["PreemptMode"], "preempts nothing without a PreemptType")
    idle_settings.warn_of_idle_words(source, conf, list(qoses))
    idle_settings.warn_of_idle_preemption(source, conf, settings.preemption.type)
    weights = settings.multifactor.weights if settings.multifactor else {}
    idle_settings.warn_of_unweighted_factors(source, conf, weights, settings.preemption.type)
    return settings


def parse_licenses(value: object) -> dict[str, int]:
    """Parse a list such as matlab:4,ansys, in which a name alone counts 1, into TRES."""
    pairs = [word.replace("*", ":").partition(":")[::2] for word in str(value).lower().replace(",", " ").split()]
    if not all(name and (count or "1").isdecimal() and len(count) < 10 for name, count in pairs):
        raise ValueError(f"{value!r} is not a list of licenses, such as matlab:4,ansys")
    return {f"license/{name}": int(count or 1) for name, count in pairs}


def _parameters(keys: Keys, key: str) -> Keys:
    """Read a key whose value is a list of options, as in `a=1,b`."""
    given = keys[key]
    if isinstance(given.value, dict):
        return Keys(given.items(), given)
    pairs = (word.partition("=") for word in keys.words(key))
    return Keys(((name, Field(value, given.source, given.line, f"{key}.{name}")) for name, _, value in pairs), given)


def _interval(value: object) -> float:
    """Parse a number of seconds, where -1 means never."""
    if str(value) == "-1":
        return inf
    if not str(value).isdecimal() or len(str(value)) > 9:
        raise ValueError(f"{value!r} is not a whole number of seconds")
    return float(str(value))


def _zero_if_unlimited(value: object) -> float:
    return 0.0 if (seconds := parse_slurm_time(value)) == inf else seconds


def _read_select(keys: Keys, selecting: Keys, parameters: Keys) -> Select:
    consumable = "".join(name for name in _CONSUMABLES if selecting.has(name))
    plugin = choice(keys["SelectType"], ("select/cons_tres", "select/cons_res", "select/linear", "select/cray_aries"))
    if not consumable and keys["SelectType"].given and "cons_" in plugin:
        consumable = "CR_Core_Memory"
    return Select(
        whole_nodes=plugin == "select/linear",
        whole_sockets="Socket" in consumable,
        by_cores="Core" in consumable or "Socket" in consumable,
        is_given=bool(consumable),
        counts_memory="Memory" in consumable or not consumable,
        allocates_memory="Memory" in consumable,
        one_task_per_core=selecting.has("CR_ONE_TASK_PER_CORE"),
        serial_at_end=parameters.has("pack_serial_at_end"),
    )


def _read_main_pass(parameters: Keys) -> MainPass:
    return MainPass(
        interval=parameters["sched_interval"].read(_interval, 60.0) or 1.0,
        depth=parameters["default_queue_depth"].integer(100),
        partition_depth=count_or_unlimited(parameters["partition_job_depth"]),
        max_job_start=count_or_unlimited(parameters["sched_max_job_start"]),
        stops_at_limit=parameters.has("assoc_limit_stop"),
        min_age_reserve=parameters["bf_min_age_reserve"].integer(0),
        min_priority_reserve=parameters["bf_min_prio_reserve"].integer(0),
    )


def _read_backfill(parameters: Keys) -> Backfill:
    return Backfill(
        interval=parameters["bf_interval"].read(_interval, 30.0),
        window=parameters["bf_window"].integer(1440, least=1) * 60.0,
        resolution=parameters["bf_resolution"].integer(60, least=1),
        max_job_test=parameters["bf_max_job_test"].integer(500, least=1),
        reservations=count_or_unlimited(parameters["bf_reservations"]),
        partition_reservations=count_or_unlimited(parameters["bf_job_part_count_reserve"]),
        max_job_user=count_or_unlimited(parameters["bf_max_job_user"]),
        max_job_part=count_or_unlimited(parameters["bf_max_job_part"]),
        max_job_user_part=count_or_unlimited(parameters["bf_max_job_user_part"]),
        max_job_assoc=count_or_unlimited(parameters["bf_max_job_assoc"]),
        max_job_start=count_or_unlimited(parameters["bf_max_job_start"]),
    )


def _read_multifactor(keys: Keys, flags: Keys) -> Multifactor | None:
    """Return the settings, or None for priority/basic. Without a PriorityType, any weight selects multifactor."""
    if choice(keys["PriorityType"], ("priority/multifactor", "priority/basic")) == "priority/basic":
        return None
    multifactor = Multifactor(
        weights={name: keys[f"PriorityWeight{name}"].integer(0, most=2**32 - 1) for name in FACTORS},
        tres_weights=read_weights(keys, "PriorityWeightTRES"),
        max_age=keys["PriorityMaxAge"].read(parse_slurm_time, _WEEK),
        half_life=keys["PriorityDecayHalfLife"].read(_zero_if_unlimited, _WEEK),
        period=keys["PriorityCalcPeriod"].read(_zero_if_unlimited, 300.0)
        or keys["PriorityCalcPeriod"].fail("must be a finite time above 0, such as 5 (minutes)"),
        favors_small=keys.flag("PriorityFavorSmall"),
        flags=frozenset(filter(flags.has, _PRIORITY_FLAGS)),
        dampening=keys["FairShareDampeningFactor"].integer(1, least=1),
    )
    is_chosen = keys["PriorityType"].given or any(multifactor.weights.values()) or multifactor.tres_weights
    return multifactor if is_chosen else None


def _read_preemption(conf: Conf, parameters: Keys) -> Preemption:
    keys, qoses = conf.keys, conf.records[records.QOS]
    kind = choice(keys["PreemptType"], ("preempt/none", BY_PARTITION, BY_QOS)).removeprefix("preempt/none")
    if kind and not read_preempt_mode(keys):
        keys["PreemptType"].fail("needs a PreemptMode: CANCEL, REQUEUE or SUSPEND,GANG")
    within = frozenset(each[records.QOS].text() for each in qoses if _parameters(each, "PreemptMode").has(WITHIN))
    return Preemption(
        type=kind,
        mode=read_preempt_mode(keys),
        within=None if _parameters(keys, "PreemptMode").has(WITHIN) else within,
        exempt_time=keys["PreemptExemptTime"].read(_zero_if_unlimited, 0.0),
        youngest_first=parameters.has("preempt_youngest_first"),
        strict_order=parameters.has("preempt_strict_order"),
        reorder_count=parameters["preempt_reorder_count"].integer(1),
        requeues=keys.flag("JobRequeue", True),
        requeue_delay=_parameters(keys, "AuthInfo")["cred_expire"].integer(120) + 1.0,
    )


def _read_qos(keys: Keys) -> Qos:
    exempt = keys["PreemptExemptTime"].read(parse_slurm_time, inf)
    return Qos(
        name=keys[records.QOS].text(),
        priority=keys["Priority"].integer(0),
        bounds=read_bounds(keys),
        flags=frozenset(map(str.lower, keys.words("Flags"))),
        preempts=tuple(keys.words("Preempt")),
        preempt_mode=read_preempt_mode(keys),
        grace=keys["GraceTime"].integer(0),
        exempt_time=None if exempt == inf else exempt,
        usage_factor=keys["UsageFactor"].number(1.0),
    )
