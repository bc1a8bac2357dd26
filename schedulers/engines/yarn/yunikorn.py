"""Reads YuniKorn's queues.yaml."""

from dataclasses import replace
from math import inf

from apiserver.model.input.fields import Field
from apiserver.model.values.quantity import Resources
from schedulers.engines.batch.keys import Keys
from schedulers.engines.batch.tree import Branch
from schedulers.engines.yarn.placement import read_rule
from schedulers.engines.yarn.queues import DEFAULT, ROOT, Queue, Rules, UserLimit, YarnSettings


def read_yunikorn(document: Keys, read: list[Keys]) -> YarnSettings:
    """Return the settings. Each mapping that was read is added to `read`, so that unread keys can be reported."""
    partitions = document["partitions"].entries()
    if len(partitions) > 1:
        partitions[1].fail("only one partition is emulated. Remove the others")
    partition = _keys(partitions[0], read) if partitions else document
    partition["name"].text("")
    entries = partition["queues"].required().entries()
    if len(entries) == 1 and entries[0]["name"].text().lower() == ROOT:
        keys = _keys(entries[0], read)
        if keys["resources"].given:
            keys["resources"].fail("root takes no limits: it is the whole cluster. Set them on the queues below it")
        root = Branch(ROOT, _rules(keys, Rules(), read))
        entries = keys["queues"].entries()
    else:
        root = Branch(ROOT, Rules())
    _add_children(root, entries, read)
    if not root.children:
        root.add(DEFAULT, root.rules)
    rules = tuple(read_rule(entry, read) for entry in partition["placementrules"].entries())
    return YarnSettings(root, _keys(partition["preemption"], read)["enabled"].flag(True), placement_rules=rules)


def _add_children(parent: Queue, entries: list[Field], read: list[Keys]) -> None:
    for keys in (_keys(entry, read) for entry in entries):
        if "." in (name := keys["name"].text()) or name in parent.children:
            keys["name"].fail(f"{name!r} has a dot, or is a sibling queue's name too. Rename the queue")
        _add_children(parent.add(name, _rules(keys, parent.rules, read)), keys["queues"].entries(), read)


def _rules(keys: Keys, above: Rules, read: list[Keys]) -> Rules:
    keys["name"].text(), keys["parent"].flag()
    resources, properties = keys["resources"].only("guaranteed", "max"), _keys(keys["properties"], read)
    guaranteed, maximum = _amounts(resources["guaranteed"]), _amounts(resources["max"])
    if over := [name for name, amount in guaranteed.items() if amount > maximum.get(name, amount)]:
        resources["guaranteed"].fail(f"its {over[0]} is above the queue's max. Lower it, or raise the max")
    policy = properties["preemption.policy"].choice(("default", "fence", "disabled"), "default")
    order = properties["application.sort.policy"].choice(("fifo", "fair"), "fair" if above.fair else "fifo")
    return replace(
        above,
        guaranteed=guaranteed,
        maximum=maximum,
        user_limits=tuple(_user_limit(_keys(entry, read)) for entry in keys["limits"].entries()),
        applications=keys["maxapplications"].integer(0) or inf,
        master_share=properties["maximum-am-resource-percent"].number(above.master_share),
        fair=order == "fair",
        priority=properties["priority.offset"].integer(0, least=-(2**31), most=2**31),
        preemptable=above.preemptable and policy != "disabled",
        fenced=policy == "fence",
        preemption_delay=properties["preemption.delay"].duration(above.preemption_delay),
    )


def _user_limit(keys: Keys) -> UserLimit:
    keys["limit"].text("")  # only a description, read so that it gets no warning
    applications = keys["maxapplications"].integer(0) or inf
    return UserLimit(tuple(keys.words("users")), _amounts(keys["maxresources"]), applications)


def _amounts(field: Field) -> Resources:
    named = (("cpu" if name == "vcore" else name, given) for name, given in field.items())
    return {name: given.amount(name) for name, given in named}


def _keys(field: Field, read: list[Keys]) -> Keys:
    read.append(keys := Keys(field.items(), field))
    return keys
