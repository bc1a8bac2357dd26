"""The names and keys that a scenario itself brings into a run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import islice

from apiserver.model.bootstrap import system_objects
from apiserver.model.input.fields import suggestion
from emulator.scenario.expect.spelling.vocabulary import Vocabulary
from emulator.scenario.source import ManifestRules
from emulator.spec.scenario import Scenario

_NEAR = 0.8  # difflib's ratio for one letter that is dropped or added in a short word
_MOST_LISTED = 30


class ScenarioWords:
    """The names and keys of a scenario. They are gathered on first use, as most lines need none of them."""

    def __init__(
        self,
        scenario: Scenario,
        open_to_clients: bool,
        vocabulary: Vocabulary,
        described: Collection[str],
        rules: Sequence[ManifestRules],
    ) -> None:
        self.scenario, self.vocabulary, self.described, self.rules = scenario, vocabulary, described, rules
        self.is_open = open_to_clients or bool(scenario.outsiders)  # other clients may bring names of their own

    def require_name(self, name: str, what: str, known: Collection[str], near: Collection[str] = ()) -> None:
        if not self.is_open:
            require(name, what, known, near)

    def under(self, *keys: str) -> set[str]:
        """Return the texts that the scenario gives anywhere for these keys."""
        return {text for key in keys for text in self._by_key.get(key, ())}

    @property
    def keys(self) -> Collection[str]:
        return self._by_key.keys()

    def mentions(self, word: str) -> bool:
        return word in self._by_key or any(word in texts for texts in self._by_key.values())

    def check_name(self, name: str, what: str, stems: Iterable[str]) -> None:
        """Require a name to be a stem, or a stem with a suffix, as controllers name an object after its owner."""
        stems = set(stems)
        if name in stems or any(name.startswith(f"{stem.removesuffix('-')}-") for stem in stems):
            return
        parts = name.split("-")
        endings = {"-".join(["", *parts[index:]]) for index in range(1, len(parts) + 1)}
        self.require_name(
            name, what, sorted(stems), near=[stem + ending for stem in stems for ending in sorted(endings)]
        )

    @cached_property
    def object_names(self) -> set[str]:
        """The names of the scenario's objects, workloads and trace jobs, and the prefixes of generated names."""
        names = {workload.name for workload in self.scenario.workloads}
        names.update(row.name for workload in self.scenario.workloads for row in workload.trace or ())
        return names | self.names_of(None)

    def names_of(self, resource: str | None) -> set[str]:
        """Return the names of the objects that the set-up or the timeline creates. None stands for any resource."""
        steps = (request for step in self.scenario.timeline for request in step.requests if request.verb == "create")
        requests = (*system_objects(), *self.scenario.setup, *steps)
        found = (each.body.get("metadata") or {} for each in requests if resource in (None, each.resource))
        return {name for metadata in found if (name := metadata.get("name") or metadata.get("generateName"))}

    @cached_property
    def _by_key(self) -> dict[str, set[str]]:
        scenario, found = self.scenario, defaultdict[str, set[str]](set)
        pending: list[tuple[str, object]] = [
            ("", {key: value for key, value in scenario.document.items() if key != "expect"}),
            *(("", request.body) for request in (*system_objects(), *scenario.setup)),
            *(("", request.body) for step in scenario.timeline for request in step.requests),
            *(("", [row.template, row.requests]) for workload in scenario.workloads for row in workload.trace or ()),
        ]
        while pending:
            key, value = pending.pop()
            texts = found[key]
            if isinstance(value, dict):
                pending += ((str(name), each) for name, each in value.items())
            elif isinstance(value, list):
                pending += ((key, each) for each in value)
            elif value is not None:
                texts.add(str(value))
        return dict(found)


def require(word: str, what: str, known: Collection[str], near: Collection[str] = ()) -> None:
    """Raise ValueError unless the word is known. `near` has more words to suggest."""
    if word in known:
        return
    hint = suggestion(word, [*known, *near])
    if hint.startswith("Known"):
        more = f" and {len(known) - _MOST_LISTED:,} more" if len(known) > _MOST_LISTED else ""
        hint = f"Known: {', '.join(islice(dict.fromkeys(known), _MOST_LISTED)) or 'none'}{more}."
    raise ValueError(f"{word!r} is not {what}. {hint}")


def refuse_near_miss(word: str, what: str, known: Collection[str]) -> None:
    """Raise ValueError if the word is nearly, but not exactly, a known one. This suits open sets of words."""
    if word in known:
        return
    near = get_close_matches(word.lower(), [each.lower() for each in known], 1, _NEAR)
    if near or any(sorted(each) == sorted(word) for each in known):  # a near miss, or swapped letters
        require(word, what, known)
