"""Warns of the keys that were not read: those that change how Slurm schedules, apart from those that never could."""

from schedulers.engine import ConfigSource
from schedulers.engines.batch.keys import Keys, warn_of_unread
from schedulers.engines.slurm.conf import Conf

# Each key that bears on scheduling, with the values at which it changes nothing.
_SCHEDULING_KEYS = {
    "AllowGroups": "all",
    "CompleteWait": "0",
    "DefCpuPerGPU": "0",
    "DependencyParameters": "",
    "DisableRootJobs": "no 0",
    "Epilog": "",
    "EpilogSlurmctld": "",
    "GrpCPUMins": "-1",
    "GrpJobsAccrue": "-1",
    "GrpTRESMins": "",
    "GrpWall": "-1",
    "JobSubmitPlugins": "",
    "LimitFactor": "-1",
    "MaxJobCount": "",
    "MaxJobsAccrue": "-1",
    "MaxJobsAccruePerAccount": "-1",
    "MaxJobsAccruePerUser": "-1",
    "MaxJobsAccruePA": "-1",
    "MaxJobsAccruePU": "-1",
    "MCSPlugin": "mcs/none",
    "MinPrioThreshold": "-1",
    "NodeFeaturesPlugins": "",
    "OverTimeLimit": "0 none",
    "PreemptParameters": "",
    "PrioritySiteFactorPlugin": "site_factor/none",
    "PriorityUsageResetPeriod": "none",
    "Prolog": "",
    "PrologSlurmctld": "",
    "ReqResv": "no",
    "SelectTypeParameters": "none",  # a partition's
    "SuspendTime": "-1 none infinite",
    "TopologyPlugin": "topology/none topology/default topology/flat",
    "UsageThreshold": "",
}
_NEUTRAL_VALUES = {key.lower(): ["", *values.split()] for key, values in _SCHEDULING_KEYS.items()}
# Options only tune slurmctld's own work or the layout within a node, or else they bear on scheduling.
_HARMLESS_OPTIONS = {
    *("bf_continue", "bf_max_time", "bf_yield_interval", "bf_yield_sleep", "build_queue_timeout", "max_rpc_cnt"),
    *("max_sched_time", "max_script_size", "max_submit_line_size", "nohold_on_prolog_fail", "no_env_cache"),
    *("enable_user_top", "salloc_wait_nodes", "sbatch_wait_nodes", "step_retry_count", "step_retry_time", "defer"),
    *("ignore_numa", "cr_core_default_dist_block", "cr_pack_nodes", "calculate_running", "kill_invalid_depend"),
}


def warn_of_ignored(source: ConfigSource, conf: Conf, options: list[Keys]) -> None:
    """`options` are the lists of options that were read, such as SchedulerParameters."""
    bears_on_scheduling: dict[str, bool] = {}
    for key, field in conf.unread():
        neutral = _NEUTRAL_VALUES.get(key.lower())
        value = "no" if field.value is False else str(field.plain() if field.given else "").lower()
        bears_on_scheduling[key] = bears_on_scheduling.get(key) or (neutral is not None and value not in neutral)
    bears_on_scheduling |= {key: key.lower() not in _HARMLESS_OPTIONS for keys in options for key in keys.unread()}
    if names := ", ".join(key for key, bears in bears_on_scheduling.items() if bears):
        source.warn(source.config, f"these keys change how Slurm schedules, but are ignored here: {names}")
    warn_of_unread(source, (key for key, bears in bears_on_scheduling.items() if not bears))
