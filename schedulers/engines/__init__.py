"""The built-in engines, a folder each, and the lookup of an engine by its name."""

from pathlib import Path

from apiserver.model.input.fields import Field
from schedulers.engine import Engine
from schedulers.extensions import load, locate

ENTRY_POINTS = "schedlab.engines"
ENGINES = {
    "kube": "schedulers.engines.kube.engine:KubeEngine",
    "volcano": "schedulers.engines.volcano.engine:VolcanoEngine",
    "omega": "schedulers.engines.omega.engine:OmegaEngine",
    "mapreduce": "schedulers.engines.omega.mapreduce:MapReduceEngine",
    "slurm": "schedulers.engines.slurm.engine:SlurmEngine",
    "lsf": "schedulers.engines.lsf.engine:LsfEngine",
    "yarn": "schedulers.engines.yarn.engine:YarnEngine",
}


def read_engine(field: Field, folder: Path) -> str:
    """Return a built-in engine's name, or the reference to a user's engine."""
    name = field.text("kube")
    reference = name if name in ENGINES else locate(field, folder, ENGINES, ENTRY_POINTS, Engine)
    return next((name for name, each in ENGINES.items() if each == reference), reference)


def engine_class(name: str) -> type[Engine]:
    found: type[Engine] = load(ENGINES.get(name, name))
    return found
