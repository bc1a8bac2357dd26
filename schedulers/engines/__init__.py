"""The engines, a folder each, found by name."""

from importlib import import_module

from schedulers.engine import Engine

ENGINES = {
    "kube": "schedulers.engines.kube.engine:KubeEngine",
    "omega": "schedulers.engines.omega.engine:OmegaEngine",
}


def engine_class(name: str) -> type[Engine]:
    module, _, attribute = ENGINES[name].partition(":")
    found: type[Engine] = getattr(import_module(module), attribute)
    return found
