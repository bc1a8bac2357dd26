"""Resolves the names of plugins in one profile."""

from difflib import get_close_matches
from importlib.metadata import entry_points

from apiserver.model.input.fields import Field
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.in_tree import EXTENDS, REMOVED
from schedulers.engines.kube.framework.plugin import POINTS, Plugin
from schedulers.engines.kube.plugins import BUILT_IN, ENTRY_POINTS
from schedulers.extensions import load, locate


class PluginNames:
    """A user's plugin is found by `file.py:Class`, `module:Class` or an entry point, and then by its own name too."""

    def __init__(self, source: ConfigSource, enabled: list[Field]) -> None:
        self._source = source
        self.sources = dict(BUILT_IN)
        for mention in enabled:
            if ":" in mention.text():
                self.read(mention)

    def read(self, mention: Field) -> str:
        """Return the name of the plugin, which must exist."""
        if (name := mention.text()) in self.sources:
            return name
        if name in REMOVED and not _is_installed(name):
            mention.fail(removal_of(name))
        found = locate(mention, self._source.folder, self.sources, ENTRY_POINTS, Plugin)
        name = load(found).name if ":" in name else name
        if self.sources.setdefault(name, found) != found:
            mention.fail(f"another plugin is already called {name}")
        return name

    def read_if_known(self, mention: Field) -> str | None:
        """Return the name of the plugin, or warn that there is none, where kube-scheduler ignores unknown names."""
        name = mention.text("")
        if name in self.sources or ":" in name or _is_installed(name):
            return self.read(mention)
        hint = "".join(f". Did you mean {each}?" for each in get_close_matches(name, self.sources, 1))
        cause = removal_of(name) if name in REMOVED else f"no plugin is called {name!r}{hint}"
        self._source.warn(mention, f"has no effect: {cause}")
        return None

    def extends(self, name: str, point: str) -> bool:
        """Return whether a configuration may enable the plugin at the point."""
        return point in EXTENDS[name] if name in EXTENDS else self.runs_at(name, point)

    def runs_at(self, name: str, point: str) -> bool:
        return issubclass(load(self.sources[name]), POINTS[point])


def removal_of(name: str) -> str:
    return f"kube-scheduler 1.34 no longer has {name}, whose work {REMOVED[name]} does"


def _is_installed(name: str) -> bool:
    return bool(entry_points(group=ENTRY_POINTS, name=name))
