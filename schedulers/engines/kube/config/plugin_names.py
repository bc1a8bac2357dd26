"""Resolves the names of plugins in one profile."""

from difflib import get_close_matches
from importlib.metadata import entry_points

from apiserver.model.input.fields import Field
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.in_tree import EXTENDS, REMOVED
from schedulers.engines.kube.config.out_of_tree import IMPLIED, KOORDINATOR_ONLY, NOT_EMULATED
from schedulers.engines.kube.framework.plugin import POINTS, Plugin
from schedulers.engines.kube.plugins import BUILT_IN, ENTRY_POINTS
from schedulers.extensions import load, locate


class PluginNames:
    """A user's plugin is found by `file.py:Class`, `module:Class` or an entry point, and then by its own name too."""

    def __init__(self, source: ConfigSource, enabled: list[Field]) -> None:
        self._source = source
        self.sources = dict(BUILT_IN)
        self._warned: set[str] = set()
        self._own: set[str] = set()  # the names of the user's plugins
        for mention in enabled:
            if ":" in mention.text():
                self.read(mention)

    def read(self, mention: Field) -> str:
        """Return the name of the plugin, which must exist."""
        if (name := mention.text()) in IMPLIED and name not in self._own and _is_installed(name):
            del self.sources[name]
        if name in self.sources:
            return name
        if name in REMOVED and not _is_installed(name):
            mention.fail(removal_of(name))
        found = locate(mention, self._source.folder, self.sources, ENTRY_POINTS, Plugin)
        name = load(found).name if ":" in name else name
        if name in IMPLIED and name not in self._own:  # users may have their own plugin by a name from out of tree
            self.sources[name] = found
        self._own.add(name)
        if self.sources.setdefault(name, found) != found:
            mention.fail(f"another plugin is already called {name}")
        return name

    def read_if_known(self, mention: Field) -> str | None:
        """Return the name of the plugin, or warn that there is none, where kube-scheduler ignores unknown names."""
        if self.is_left_out(mention):
            return None
        name = mention.text("")
        if name in self.sources or ":" in name or _is_installed(name):
            return self.read(mention)
        hint = "".join(f". Did you mean {each}?" for each in get_close_matches(name, self.sources, 1))
        cause = removal_of(name) if name in REMOVED else f"no plugin is called {name!r}{hint}"
        self._source.warn(mention, f"has no effect: {cause}")
        return None

    def extends(self, name: str, point: str) -> bool:
        """Return whether a configuration may enable the plugin at the point."""
        return self.inherits(name, point) or self.is_implied(name, point) or (name, point) in KOORDINATOR_ONLY

    def inherits(self, name: str, point: str) -> bool:
        """Return whether the point gets the plugin from multiPoint."""
        return point in EXTENDS[name] if name in EXTENDS else self.runs_at(name, point)

    def is_implied(self, name: str, point: str) -> bool:
        """Return whether upstream's plugin extends the point for work that needs no call there in this engine."""
        return point in IMPLIED.get(name, ()) and self.sources[name] == BUILT_IN[name]

    def is_left_out(self, mention: Field) -> bool:
        """Return whether the plugin is one that is not emulated, and warn at its first mention."""
        if (name := mention.text("")) not in NOT_EMULATED or name in self.sources or _is_installed(name):
            return False
        self.warn_once(mention, f"{name} is not emulated, so {NOT_EMULATED[name]}")
        return True

    def warn_once(self, mention: Field, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._source.warn(mention, text)

    def runs_at(self, name: str, point: str) -> bool:
        return issubclass(load(self.sources[name]), POINTS[point])


def removal_of(name: str) -> str:
    return f"kube-scheduler 1.34 no longer has {name}, whose work {REMOVED[name]} does"


def _is_installed(name: str) -> bool:
    return bool(entry_points(group=ENTRY_POINTS, name=name))
