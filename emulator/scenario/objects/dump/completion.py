"""Takes a dump through each step that readies it for a run."""

from dataclasses import dataclass, field

from apiserver.model.bootstrap import system_objects
from apiserver.model.input.fields import Field
from apiserver.model.kinds import DEFINITIONS, NODES, PODS
from apiserver.model.objects import key_of, object_key
from emulator.scenario.objects.dump.devices import note_devices
from emulator.scenario.objects.dump.gaps import POD_METRICS, Gap, gaps_in, in_words
from emulator.scenario.objects.dump.health import mark_stuck
from emulator.scenario.objects.dump.owners import default_revisions, missing_replica_sets
from emulator.scenario.objects.dump.taken import time_of
from emulator.scenario.objects.dump.use import PodMetrics, give_use
from emulator.scenario.source import Source
from emulator.spec.timeline import Manifest


@dataclass
class DumpFacts:
    """What a dump's files hold beside the objects to create."""

    taken: list[float] = field(default_factory=list)  # the time of each snapshot
    metrics: list[PodMetrics] = field(default_factory=list)
    undefined: dict[str, Field] = field(default_factory=dict)  # the first object of each kind that has no definition
    unserved: dict[str, Field] = field(default_factory=dict)  # the same for the kinds of Kubernetes that are not served


def complete(manifests: list[Manifest], facts: DumpFacts, source: Source, pools: set[str]) -> list[Manifest]:
    """Date the run, ready the dumped objects in place and warn of what they lack. Return the objects to add.

    `pools` has the names of the nodes that the scenario makes itself.
    """
    fields = {id(request): place for place, request in manifests if request.restore}
    dumped = [request for _, request in manifests if request.restore]
    if source.calendar is None:
        stamps = [each.timestamp for each in facts.metrics if each.timestamp]
        source.calendar = max(filter(None, (*facts.taken, time_of(dumped, stamps))), default=None)
    if not (dumped or facts.undefined):
        return []
    default_revisions(dumped)
    note_devices(dumped)
    added = [Manifest(fields[id(owner)], request) for owner, request in missing_replica_sets(dumped)]
    dumped += [request for _, request in added]
    mark_stuck((each.body for each in dumped if each.resource == PODS), source.calendar or 0.0)
    guessed = give_use(dumped, facts.metrics)

    requests = (*system_objects(), *(request for _, request in (*manifests, *added)))
    present = {(each.resource, object_key(each.namespace, each.body["metadata"].get("name", ""))) for each in requests}
    gaps: list[Gap] = [
        *gaps_in(dumped, present | {(NODES, name) for name in pools}, source.kinds),
        *(gap for rules in source.rules if rules.ready_dump for gap in rules.ready_dump(dumped) if gap not in present),
        *((DEFINITIONS, kind) for kind in facts.undefined),
        *((POD_METRICS, key_of(each.body)) for each in guessed),
    ]
    if text := in_words(gaps):
        first = next(iter((*fields.values(), *facts.undefined.values())))
        source.warn(Field(None, first.source), text)
    return added
