"""Warns of settings in a slurm.conf that are valid, but have no effect in combination with the others."""

from collections.abc import Iterable

from apiserver.model.input.fields import Field
from schedulers.engine import ConfigSource
from schedulers.engines.batch.keys import Keys, warn_of_unknown
from schedulers.engines.slurm.accounting import QOS_FLAGS
from schedulers.engines.slurm.conf import ACCOUNT, PARTITION, QOS, USER, Conf
from schedulers.engines.slurm.partitions import STATES

BY_PARTITION, BY_QOS = "preempt/partition_prio", "preempt/qos"
ENFORCING = ("limits", "safe", "all")

_NOT_EMULATED = ("associations", "nojobs", "nosteps", "wckeys")


def warn_of_idle_words(source: ConfigSource, conf: Conf, qoses: list[str]) -> None:
    enforced = conf.keys["AccountingStorageEnforce"]
    words = [word.lower() for word in conf.keys.words("AccountingStorageEnforce")]
    warn_of_unknown(source, enforced, words, (*ENFORCING, *_NOT_EMULATED, "qos", "none"), "an option")
    if idle := [word for word in words if word in _NOT_EMULATED]:
        source.warn(enforced, f"these options have no effect here: {', '.join(idle)}")
    for keys in conf.records[QOS]:
        warn_of_unknown(source, keys["Preempt"], keys.words("Preempt"), qoses, "a QOS")
        if flags := [flag for flag in keys.words("Flags") if flag.lower() not in QOS_FLAGS]:
            source.warn(keys["Flags"], f"these flags have no effect here: {', '.join(flags)}")
    for keys in conf.records[PARTITION]:
        warn_of_unknown(source, keys["State"], [keys["State"].text("UP").upper()], STATES, "a state")
    for field in [] if qoses else _first_of_each(conf.records[PARTITION], ["QOS"], ("N/A",)):
        source.warn(field, "has no effect without a QOSName line that gives the limits of this QOS")


def warn_of_idle_preemption(source: ConfigSource, conf: Conf, preempt_type: str) -> None:
    # Without a PreemptType nothing is preempted, so a mode of OFF is accurate and needs no warning.
    neutral = ("0",) if preempt_type else ("0", "OFF", "FALSE")
    for kind, needed, names in (
        (PARTITION, BY_PARTITION, ("PreemptMode", "GraceTime")),
        (QOS, BY_QOS, ("Preempt", "PreemptMode", "GraceTime")),
    ):
        if preempt_type != needed:
            for field in _first_of_each(conf.records[kind], names, neutral):
                source.warn(field, f"has no effect without PreemptType={needed}")
    if not preempt_type:
        for field in _first_of_each([conf.keys], ["PreemptExemptTime"], ("0", "-1", "00:00:00")):
            source.warn(field, "has no effect without a PreemptType")


def warn_of_unweighted_factors(source: ConfigSource, conf: Conf, weights: dict[str, int], preempt_type: str) -> None:
    members = [*conf.records[ACCOUNT], *conf.records[USER]]
    for factor, records, names, default in (
        ("QOS", [] if preempt_type == BY_QOS else conf.records[QOS], ["Priority"], "0"),  # preempt/qos ranks by it
        ("Partition", conf.records[PARTITION], ["PriorityJobFactor"], "1"),
        ("Assoc", members, ["Priority"], "0"),
        ("Fairshare", members, ["Fairshare", "Shares"], "1"),
    ):
        if not weights.get(factor):
            for field in _first_of_each(records, names, (default,)):
                source.warn(field, f"has no effect without priority/multifactor and a PriorityWeight{factor} above 0")


def _first_of_each(records: list[Keys], names: Iterable[str], neutral: tuple[str, ...]) -> list[Field]:
    """Return each key's first field with a value that is not neutral, as one warning for a key is enough."""
    found = ([keys[name] for keys in records if set(map(str.upper, keys.words(name))) - {*neutral}] for name in names)
    return [fields[0] for fields in found if fields]
