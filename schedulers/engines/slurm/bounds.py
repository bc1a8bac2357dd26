"""The limits of a QOS or an association, under each of sacctmgr's names, and Slurm's pending reason for each."""

from math import inf

from schedulers.engines.batch.keys import Keys, parse_slurm_time
from schedulers.engines.batch.limits import JOBS
from schedulers.engines.slurm.tres import BILLING, CPU, MEM, NODE, read_amounts

# Scopes: whose jobs a limit counts, and how.
GROUP, PER_ACCOUNT, PER_USER, GROUP_MINUTES = "group", "account", "user", "group minutes"
PER_JOB, PER_NODE, JOB_MINUTES, AT_LEAST = "job", "node", "job minutes", "at least"
# What is limited beside TRES: seconds of time limit, and jobs that wait or run.
WALL, SUBMITTED = "wall", "submitted"

Bounds = dict[tuple[str, str], float]  # by scope and resource

# The scopes are in the order in which Slurm checks them.
_TRES_KEYS = {
    GROUP: "GrpTRES",
    GROUP_MINUTES: "GrpTRESRunMins",
    JOB_MINUTES: "MaxTRESMinsPerJob MaxTRESMins",
    PER_JOB: "MaxTRESPerJob MaxTRESPJ MaxTRES",
    PER_NODE: "MaxTRESPerNode MaxTRESPN",
    AT_LEAST: "MinTRESPerJob MinTRES",
    PER_ACCOUNT: "MaxTRESPerAccount MaxTRESPerAcct MaxTRESPA",
    PER_USER: "MaxTRESPerUser MaxTRESPU",
}
_SINGLE_KEYS = {
    (GROUP, JOBS): "GrpJobs",
    (PER_ACCOUNT, JOBS): "MaxJobsPerAccount MaxJobsPerAcct MaxJobsPA",
    (PER_USER, JOBS): "MaxJobsPerUser MaxJobsPU MaxJobs",
    (GROUP, SUBMITTED): "GrpSubmitJobs GrpSubmit",
    (PER_ACCOUNT, SUBMITTED): "MaxSubmitJobsPerAccount MaxSubmitJobsPA MaxSubmitPA",
    (PER_USER, SUBMITTED): "MaxSubmitJobsPerUser MaxSubmitJobsPU MaxSubmitPU MaxSubmitJobs MaxSubmit",
    (GROUP, CPU): "GrpCPUs",
    (GROUP, MEM): "GrpMemory GrpMem",
    (GROUP, NODE): "GrpNodes",
    (GROUP_MINUTES, CPU): "GrpCPURunMins",
    (JOB_MINUTES, CPU): "MaxCPUMinsPerJob MaxCPUMins",
    (PER_JOB, CPU): "MaxCPUsPerJob MaxCPUs",
    (PER_JOB, NODE): "MaxNodesPerJob MaxNodes",
    (AT_LEAST, CPU): "MinCPUsPerJob MinCPUs",
    (PER_USER, CPU): "MaxCPUsPerUser MaxCPUsPU",
    (PER_USER, NODE): "MaxNodesPerUser MaxNodesPU",
}
_WORDS = {CPU: "Cpu", MEM: "Memory", NODE: "Node", BILLING: "Billing", "gres": "GRES", "license": "License"}
_REASONS = {
    GROUP: "Grp{}",
    GROUP_MINUTES: "Grp{}RunMinutes",
    JOB_MINUTES: "Max{}MinutesPerJob",
    PER_JOB: "Max{}PerJob",
    PER_NODE: "Max{}PerNode",
    AT_LEAST: "Min{}",
    PER_ACCOUNT: "Max{}PerAccount",
    PER_USER: "Max{}PerUser",
}
_IRREGULAR_REASONS = {
    (GROUP, CPU): "GrpCpuLimit",
    (GROUP, MEM): "GrpMemLimit",
    (GROUP, NODE): "GrpNodeLimit",
    (GROUP, JOBS): "GrpJobsLimit",
    (GROUP, SUBMITTED): "GrpSubmitJobsLimit",
    (GROUP_MINUTES, CPU): "GrpCPURunMinutesLimit",
    (JOB_MINUTES, CPU): "MaxCpuMinutesPerJobLimit",
    (PER_JOB, CPU): "MaxCpuPerJobLimit",
    (PER_JOB, NODE): "MaxNodePerJobLimit",
    (PER_JOB, WALL): "MaxWallDurationPerJobLimit",
    (AT_LEAST, CPU): "MinCpuNotSatisfied",
    (PER_ACCOUNT, JOBS): "MaxJobsPerAccount",
    (PER_ACCOUNT, SUBMITTED): "MaxSubmitJobsPerAccount",
    (PER_USER, CPU): "MaxCpuPerUserLimit",
    (PER_USER, NODE): "MaxNodePerUserLimit",
    (PER_USER, JOBS): "MaxJobsPerUserLimit",
    (PER_USER, SUBMITTED): "MaxSubmitJobPerUserLimit",
}
_ASSOCIATION_REASONS = {(PER_USER, JOBS): "MaxJobsLimit", (PER_USER, SUBMITTED): "MaxSubmitJobLimit"}


def read_bounds(keys: Keys) -> Bounds:
    bounds: Bounds = {}
    for (scope, resource), names in _SINGLE_KEYS.items():
        for key in (key for key in names.split() if keys[key].given):
            if resource not in (JOBS, SUBMITTED):
                bounds |= {(scope, name): most for name, most in read_amounts(keys, key, resource).items()}
            elif (count := keys[key].integer(least=-1)) >= 0:
                bounds[scope, resource] = count
    for key in ("MaxWallDurationPerJob", "MaxWall"):
        if (seconds := keys[key].read(parse_slurm_time, inf)) < inf:
            bounds[PER_JOB, WALL] = seconds
    for scope, names in _TRES_KEYS.items():
        for key in names.split():
            bounds |= {(scope, name): most for name, most in read_amounts(keys, key).items()}
    return bounds


def reason_of(scope: str, resource: str, of_qos: bool) -> str:
    """Return the pending reason of a job that a QOS's limit, or else an association's, holds back."""
    word = _WORDS.get(resource.partition("/")[0], "Unknown")
    reason = _IRREGULAR_REASONS.get((scope, resource)) or _REASONS[scope].format(word)
    if not of_qos:
        return "Assoc" + _ASSOCIATION_REASONS.get((scope, resource), reason).replace("Memory", "Mem")
    if scope == PER_ACCOUNT:  # these reasons alone have no prefix
        return reason
    return f"QOS{reason}"
