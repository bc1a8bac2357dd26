"""What slurmctld does with a new job: it fills in the defaults, and then refuses, holds or accepts the job."""

import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from math import inf

from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import suggestion
from schedulers.engines.batch.jobs import (
    ACCOUNT,
    EXCLUSIVE,
    LICENSES,
    NICE,
    NODES,
    OVERSUBSCRIBE,
    QOS,
    TASKS_PER_NODE,
    Job,
)
from schedulers.engines.batch.limits import Cap
from schedulers.engines.slurm import accounting, partitions
from schedulers.engines.slurm.accounting import NORMAL_QOS, ROOT, Association, Member, Qos
from schedulers.engines.slurm.bounds import PER_JOB, WALL
from schedulers.engines.slurm.partitions import DOWN, DRAIN, FORCE, INACTIVE, YES, Partition
from schedulers.engines.slurm.sched import limits
from schedulers.engines.slurm.sched.terms import Terms, terms_of
from schedulers.engines.slurm.select.demand import Demand, task_of
from schedulers.engines.slurm.settings import SlurmSettings, parse_licenses
from schedulers.engines.slurm.tres import NODE, Tres
from schedulers.jobs import has_any_claims
from schedulers.view import spans_pods

_NODE_COUNT = re.compile(r"([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?")
# The holds for which EnforcePartLimits has the job refused, each with sbatch's message.
_OVER_PARTITION = {
    "PartitionTimeLimit": "Requested time limit is invalid (missing or exceeds some limit)",
    "PartitionNodeLimit": "Node count specification invalid",
    "PartitionConfig": "More processors requested than permitted",
    "MaxMemPerLimit": "Memory required by task is not available",
    "AccountNotAllowed": "Invalid account or account/partition combination specified",
    "QOSNotAllowed": "Invalid qos specification",
}


class Submissions:
    """Gives jobs their terms. `root` is the tree of associations, to which unknown users and accounts are added."""

    def __init__(self, config: SlurmSettings) -> None:
        self._config, self.root = config, deepcopy(config.associations)
        self._accounts = {each.name: each for each in self.root.walk() if not each.rules.is_user}
        self._default_members = {each.name: each for each in reversed(list(self.root.walk())) if each.rules.is_user}
        self._marks_users = any(each.exclusive_user for each in config.partitions.values())
        self._plain = Demand(config.whole_cluster, config.select)
        self.largest_only = bool(config.multifactor and "MAX_TRES" in config.multifactor.flags)

    def register(self, job: Job) -> None:
        """Give the job its terms in each of its partitions, or its refusal."""
        member = self._member_for(job)
        try:
            qos = self._qos_for(job, member)
            choices = [self._terms(job, each, qos, member) for each in self._partitions_for(job)]
        except ValueError as error:
            job.refusal, qos = job.refusal or str(error), Qos(NORMAL_QOS)
            choices = [Terms(job, self._plain.partition, qos, [qos], member, self._plain, job.limit, 0, {}, 0.0)]
        for terms in choices:
            terms.choices = choices
        choices[0].apply()

    def reason_to_refuse(self, job: Job, others: Iterable[Job]) -> str | None:
        """Work out the holds of a job that has all its pods, and return why sbatch refuses it, if it does."""
        choices, enforces = terms_of(job).choices, self._config.refuses_over_partition
        for terms in choices:
            terms.hold = self._hold(terms)
        over = [_OVER_PARTITION[terms.hold] for terms in choices if terms.hold in _OVER_PARTITION]
        if over and (enforces == "ALL" or (enforces == "ANY" and len(over) == len(choices))):
            return over[0]
        terms = choices[0]
        if terms.is_accepted or job.has_run:
            return None
        if terms.submit_caps and (reason := _over_submit_cap(terms, others)):
            job.refusal = reason  # a later job's end does not bring it back
            return reason
        if any(accounting.DENY_ON_LIMIT in each.flags for each in terms.qoses):
            tres = limits.requested(terms, self.largest_only)
            amounts = limits.with_minutes(tres, terms.limit)
            too_large = (cap.reason for cap in terms.caps if amounts.get(cap.resource, 0) > cap.most)
            return limits.over_own_cap(terms, tres) or next(too_large, None)
        return None

    def _hold(self, terms: Terms) -> str:
        partition, demand, job = terms.partition, terms.demand, terms.job
        if partition.state == DOWN:
            return "PartitionDown"
        if partition.hosts and not partition.hosts.patterns:
            return "PartitionConfig"
        named = _node_count(job.sample)
        if named and (
            (named[1] > partition.max_nodes and not terms.has_flag(accounting.OVER_MAX_NODES))
            or (named[1] < partition.min_nodes and not terms.has_flag(accounting.OVER_MIN_NODES))
        ):
            return "PartitionNodeLimit"
        if terms.limit > partition.max_time and not terms.has_flag(accounting.OVER_MAX_TIME):
            return "PartitionTimeLimit"
        if most := partition.max_memory.per_node:
            asked = (task_of(ask, partition, demand.select)[0].requests.get("memory", 0) for ask, _ in job.parts)
            if max(asked) * (demand.tasks_per_node or 1) > most:
                return "MaxMemPerLimit"
        if not partition.accounts.admits(terms.member.parent.name if terms.member.parent else ROOT):
            return "AccountNotAllowed"
        if (self._config.qoses or job.sample.tag(QOS)) and not partition.qoses.admits(terms.qos.name):
            return "QOSNotAllowed"
        if not terms.own_caps:
            return ""
        return limits.over_own_cap(terms, limits.requested(terms, self.largest_only), is_final=False) or ""

    def _terms(self, job: Job, partition: Partition, qos: Qos, member: Member) -> Terms:
        config, nice = self._config, job.sample.tag(NICE) or "0"
        if not (nice.removeprefix("-").isdecimal() and len(nice) < 12):
            raise ValueError(f"{NICE}: {nice!r} is not a whole number")
        qoses = [config.qoses[partition.qos], qos] if partition.qos and partition.qos != qos.name else [qos]
        if accounting.OVER_PARTITION_QOS in qos.flags:
            qoses.reverse()
        demand, licenses = self._demand(job, partition, qos), self._licenses(job.sample)
        terms = Terms(job, partition, qos, qoses, member, demand, job.limit, int(nice), licenses, job.submitted)
        terms.caps += [Cap(limits.LICENSES, name, config.licenses[name], limits.LICENSES) for name in licenses]
        if config.enforces_limits:
            limits.add_caps(terms)
            own = [cap for scope, cap in terms.own_caps if scope == PER_JOB]
            if most := [cap.most for cap in (*terms.caps, *own) if cap.resource == NODE]:
                terms.demand = replace(demand, max_nodes=min(demand.max_nodes, max(demand.min_nodes, min(most))))
        if terms.limit == inf:
            walls = [cap.most for _, cap in terms.own_caps if cap.resource == WALL]
            has_default = partition.default_time < inf
            terms.limit = partition.default_time if has_default else min([partition.max_time, *walls])
        return terms

    def _demand(self, job: Job, partition: Partition, qos: Qos) -> Demand:
        pod, select, named = job.sample, self._config.select, _node_count(job.sample)
        least = 1 if accounting.OVER_MIN_NODES in qos.flags else partition.min_nodes
        most = inf if accounting.OVER_MAX_NODES in qos.flags else partition.max_nodes
        per_node = pod.tag(TASKS_PER_NODE)
        if per_node and not (per_node.isdecimal() and len(per_node) < 10 and int(per_node)):
            raise ValueError(f"{TASKS_PER_NODE}: {per_node!r} is not a whole number above 0")
        exclusive = _flag(pod, EXCLUSIVE) or partition.oversubscribe == partitions.EXCLUSIVE
        asks_to_share = _flag(pod, OVERSUBSCRIBE) and partition.oversubscribe == YES and partition.depth > 1
        return Demand(
            partition=partition,
            select=select,
            user=job.user if self._marks_users else "",
            min_nodes=max(least, named[0]) if named else least,
            max_nodes=min(most, named[1]) if named else most,
            prefers_max=named is not None,
            tasks_per_node=int(per_node or 0),
            whole_nodes=exclusive or select.whole_nodes,
            pools_cpus=select.is_given and not (per_node or spans_pods(pod) or pod.shape.ports or has_any_claims(pod)),
            shares=partition.oversubscribe == FORCE or (asks_to_share and not exclusive),
        )

    def _licenses(self, pod: Pod) -> Tres:
        wanted = parse_licenses(text) if (text := pod.tag(LICENSES)) else {}
        if any(count > self._config.licenses.get(name, -1) for name, count in wanted.items()):
            raise ValueError(f"Invalid license specification {text!r}: the key Licenses does not have as many")
        return wanted

    def _partitions_for(self, job: Job) -> list[Partition]:
        known = self._config.partitions
        if not known:
            return [self._config.whole_cluster]
        if not (names := job.queue or self._config.default_partition):
            raise ValueError("No partition specified or system default partition. Give one partition Default=YES")
        if unknown := [name for name in names.split(",") if name not in known]:
            raise ValueError(f"invalid partition {unknown[0]!r}. {suggestion(unknown[0], known)}")
        if not (found := dict.fromkeys(filter(None, (self._accepting(known[name]) for name in names.split(","))))):
            raise ValueError("Required partition not available (inactive or drain)")
        if job.user != ROOT and any(each.root_only for each in found):
            raise ValueError("Access/permission denied, as the partition has RootOnly=YES")
        return list(found)

    def _accepting(self, partition: Partition) -> Partition | None:
        """Return the partition if it accepts jobs, or else the first of its alternates that does."""
        known = self._config.partitions
        for _ in known:
            if partition.state not in (DRAIN, INACTIVE):
                return partition
            partition = known.get(partition.alternate, partition)
        return None

    def _qos_for(self, job: Job, member: Member) -> Qos:
        known = self._config.qoses
        allowed = next((each.rules.qoses for each in member.upwards() if each.rules.qoses), ())
        inherited = (each.rules.default_qos for each in member.upwards() if each.rules.default_qos)
        name = job.sample.tag(QOS) or next(inherited, allowed[0] if len(allowed) == 1 else NORMAL_QOS)
        if known and name not in known:
            raise ValueError(f"invalid QOS {name!r}. {suggestion(name, known)}")
        if self._config.enforces_qos and allowed and name not in allowed:
            raise ValueError(f"invalid QOS {name!r}. The user's association allows {', '.join(allowed)}")
        return known.get(name) or Qos(name)

    def _member_for(self, job: Job) -> Member:
        name, user = job.sample.tag(ACCOUNT), f"@{job.user}"
        if not name and user in self._default_members:
            return self._default_members[user]
        if name and name not in self._accounts:
            self._accounts[name] = self.root.add(name, Association())
        account = self._accounts.get(name, self.root)
        return account.children.get(user) or account.add(user, Association(is_user=True))


def _over_submit_cap(terms: Terms, others: Iterable[Job]) -> str | None:
    accepted = [{cap.group for cap in terms_of(job).submit_caps} for job in others if job is not terms.job]
    full = (cap for cap in terms.submit_caps if sum(cap.group in groups for groups in accepted) >= cap.most)
    return next((cap.reason for cap in full), None)


def _node_count(pod: Pod) -> tuple[int, int] | None:
    """Return the least and the most nodes that the job names. sbatch lowers both to the number of tasks."""
    if not (text := pod.tag(NODES)):
        return None
    if not (match := _NODE_COUNT.fullmatch(text)) or int(match[1]) > int(match[2] or match[1]):
        raise ValueError(f"{NODES}: {text!r} is not a number of nodes, such as 4 or 2-8")
    return min(int(match[1]), pod.job_size), min(int(match[2] or match[1]), pod.job_size)


def _flag(pod: Pod, key: str) -> bool:
    if (word := pod.tag(key).lower()) not in ("", "true", "false"):
        raise ValueError(f"{key}: {word!r} is neither true nor false")
    return word == "true"
