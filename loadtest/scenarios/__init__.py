"""The scenarios that validation and the benchmarks rest on, and the way to their public traces."""

import os
from pathlib import Path

ALIBABA_BURST, KTH_EASY, OMEGA_DAY = (
    Path(__file__).with_name(f"{name}.yaml") for name in ("alibaba-burst", "kth-easy", "omega-day")
)
NO_TRACES = "SCHEDLAB_TRACES does not name the folder of public traces"

_TRACES = {
    ALIBABA_BURST: {
        "nodes.0.trace": "alibaba-gpu-2023/openb_node_list_all_node.csv",
        "workloads.production.trace": "alibaba-gpu-2023/openb_pod_list_default.csv",
    },
    KTH_EASY: {"workloads.kth.trace": "kth-sp2/KTH-SP2-filtered.swf"},
}


def traces_folder() -> Path | None:
    """Return the folder that SCHEDLAB_TRACES names, or None if the variable is not set."""
    return Path(named).resolve() if (named := os.environ.get("SCHEDLAB_TRACES")) else None


def trace_overrides(scenario: Path) -> list[str]:
    """Return the `--set` assignments that point a scenario at its traces."""
    return [f"{key}={traces_folder()}/{file}" for key, file in _TRACES[scenario].items()]
