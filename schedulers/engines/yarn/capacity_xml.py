"""Reads YARN's capacity-scheduler.xml, or its properties as keys."""

import re
from dataclasses import replace
from math import fsum, inf
from xml.parsers import expat

from apiserver.model.input.fields import Field, InputError, parse_number
from apiserver.model.values.quantity import Resources, parse_amount
from schedulers.engines.batch.keys import Keys
from schedulers.engines.batch.tree import Branch
from schedulers.engines.yarn.placement import read_mappings
from schedulers.engines.yarn.queues import DEFAULT, ROOT, Queue, Rules, YarnSettings

PREFIX = "yarn.scheduler.capacity."

_MAPPINGS = f"{PREFIX}queue-mappings"
_MONITOR = "yarn.resourcemanager.scheduler.monitor.enable"
_KILL_WAIT = "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill"
_RESOURCES = {"vcores": "cpu", "memory-mb": "memory", "yarn.io/gpu": "nvidia.com/gpu"}
_WEIGHT = re.compile(r"([0-9]{1,9}\.?[0-9]*)w")
_DEEPEST = 32


def properties_in(text: str, name: str) -> list[tuple[str, Field]]:
    """Return the name and value of each property in a Hadoop configuration file."""
    parser, found, parts, chunks = expat.ParserCreate("utf-8"), [], dict[str, str](), list[str]()
    xml = text.lstrip()  # the parser allows nothing before the XML declaration
    lines_above = text.count("\n", 0, len(text) - len(xml))

    def here() -> Field:
        return Field(None, name, lines_above + parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        chunks.clear()
        if tag == "property":  # Hadoop also takes <property name="…" value="…"/>
            parts.clear()
            parts.update(attributes)
        elif tag.endswith(":include"):
            here().fail("includes are not followed. Remove this one, and list its file in `config`")

    def end(tag: str) -> None:
        parts[tag] = "".join(chunks).strip()
        if tag == "property":
            key = parts.get("name", "")
            found.append((key, replace(here(), value=parts.get("value") or None, path=key)))

    parser.StartElementHandler, parser.CharacterDataHandler = start, chunks.append
    parser.EndElementHandler, parser.EntityDeclHandler = (
        end,
        lambda *_: here().fail("entities are not read. Write their values out"),
    )
    try:
        parser.Parse(xml.encode(), True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise InputError(f"{name}:{lines_above + error.lineno}: not valid XML: {cause}") from None
    return found


def read_capacity_scheduler(keys: Keys) -> YarnSettings:
    rules = Rules(
        guaranteed=1.0,
        user_limit_factor=keys[f"{PREFIX}user-limit-factor"].read(_factor, 1.0),
        minimum_user_share=keys[f"{PREFIX}minimum-user-limit-percent"].number(100.0) / 100,
        master_share=keys[f"{PREFIX}maximum-am-resource-percent"].number(0.1),
        preemption_delay=keys[_KILL_WAIT].integer(15_000) / 1000,
    )
    root = Branch(ROOT, _own_rules(keys, ROOT, rules))
    keys[f"{PREFIX}{ROOT}.capacity"].number(100.0)
    _add_children(keys, root, rules)
    if not root.children:
        root.add(DEFAULT, _own_rules(keys, f"{ROOT}.{DEFAULT}", rules))
    mappings, override = read_mappings(keys, _MAPPINGS), keys.flag(f"{_MAPPINGS}-override.enable")
    return YarnSettings(root, preempts=keys.flag(_MONITOR), mappings=mappings, mappings_override=override)


def _add_children(keys: Keys, parent: Queue, defaults: Rules) -> None:
    listed = keys[f"{PREFIX}{parent.path}.queues"]
    names = list(dict.fromkeys(keys.words(f"{PREFIX}{parent.path}.queues")))
    if dotted := next((name for name in names if "." in name), None):
        listed.fail(f"the queue name {dotted!r} has a dot. List a child queue under its own parent's `queues`")
    if parent.path.count(".") > _DEEPEST:
        listed.fail(f"the tree of queues is deeper than the limit of {_DEEPEST} levels")
    given = {name: keys[f"{PREFIX}{parent.path}.{name}.capacity"] for name in names}
    weights = {name: float(match[1]) for name, each in given.items() if (match := _WEIGHT.fullmatch(each.text()))}
    if weights and len(weights) < len(names):
        listed.fail("these queues mix weights with other capacities. Give all of them a weight, such as 2w, or none")
    whole = fsum(weights.values()) or 1.0  # sum() rounds differently from Python 3.12 on
    shares = {name: weights[name] / whole if weights else each.read(_share) for name, each in given.items()}
    parts = [share for share in shares.values() if isinstance(share, float)]
    if sum(parts) and abs(sum(parts) - 1) > 5e-4:
        listed.fail(f"the capacities of these queues add up to {sum(parts):.1%}, but must add up to 100%")
    inherited = replace(defaults, preemptable=parent.rules.preemptable, stopped=parent.rules.stopped)
    for name, share in shares.items():
        rules = replace(_own_rules(keys, f"{parent.path}.{name}", inherited), guaranteed=share)
        _add_children(keys, parent.add(name, rules), defaults)


def _own_rules(keys: Keys, path: str, rules: Rules) -> Rules:
    def own(key: str) -> Field:
        return keys[f"{PREFIX}{path}.{key}"]

    if path != ROOT and not keys.words(f"{PREFIX}{path}.queues"):  # on a parent these keys get a warning
        rules = replace(
            rules,
            user_limit_factor=own("user-limit-factor").read(_factor, rules.user_limit_factor),
            minimum_user_share=own("minimum-user-limit-percent").number(rules.minimum_user_share * 100) / 100,
            master_share=own("maximum-am-resource-percent").number(rules.master_share),
            fair=own("ordering-policy").choice(("fifo", "fair"), "fifo") == "fair",
        )
    return replace(
        rules,
        maximum=own("maximum-capacity").read(_share) if own("maximum-capacity").given else 1.0,
        applications=own("max-parallel-apps").number(inf),
        preemptable=not own("disable_preemption").flag(not rules.preemptable),
        stopped=rules.stopped or own("state").choice(("RUNNING", "STOPPED"), "RUNNING") == "STOPPED",
    )


def _factor(value: object) -> float:
    return inf if str(value) in ("-1", "-1.0") else parse_number(value)


def _share(value: object) -> float | Resources:
    """Parse a percentage into a fraction, or amounts as in [memory=10240,vcores=12]."""
    if not (text := str(value)).startswith("["):
        if (percent := _factor(value)) > 100 and percent != inf:
            raise ValueError(f"{value} is over 100. Give a percentage of the parent queue")
        return min(percent / 100, 1.0)
    amounts = {}
    for name, _, amount in (word.strip().partition("=") for word in text.strip("[]").split(",")):
        name = _RESOURCES.get(name, name)
        amounts[name] = parse_amount(name, f"{amount}Mi" if name == "memory" and amount.isdecimal() else amount)
    return amounts
