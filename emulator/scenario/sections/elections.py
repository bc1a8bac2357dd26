"""`standbys` and `leaderElection`, on a scheduler or in its KubeSchedulerConfiguration."""

from dataclasses import replace

from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.input.fields import Field
from emulator.scenario.source import Source
from schedulers.engine import ConfigSource
from schedulers.leader_election import read_election
from schedulers.settings import Election, SchedulerSpec

KEYS = ("standbys", "leaderElection")
MAX_STANDBYS = 8


def with_elections(entries: list[Field], specs: list[SchedulerSpec], source: Source) -> list[SchedulerSpec]:
    """Return the schedulers with their standbys and elections filled in."""
    sections = [_section(entry, spec, source) for entry, spec in zip(entries, specs, strict=True)]
    specs = [_read(*each) for each in zip(entries, sections, specs, strict=True)]
    if any(spec.election and _lease(spec.election) == _lease(Election()) for spec in specs):
        # In a real cluster the default scheduler holds this Lease, even if its configuration does not mention it.
        specs = [
            replace(spec, election=Election())
            if spec.name == DEFAULT_SCHEDULER and not section.given and not spec.election
            else spec
            for spec, section in zip(specs, sections, strict=True)
        ]
    _warn_of_shared_leases(dict(zip((spec.name for spec in specs), sections, strict=True)), specs, source)
    return specs


def _section(entry: Field, spec: SchedulerSpec, source: Source) -> Field:
    """Return the scheduler's `leaderElection`: its entry's, or else that of its KubeSchedulerConfiguration."""
    config = entry["config"]
    if entry["leaderElection"].given or spec.engine != "kube" or not config.given:
        return entry["leaderElection"]
    from schedulers.engines.kube.config.configuration import configuration_document  # only kube runs need the engine

    document, _ = configuration_document(ConfigSource(spec.name, config, source.folder, source.warn))
    return document["leaderElection"] if document["leaderElection"].given else entry["leaderElection"]


def _read(entry: Field, section: Field, spec: SchedulerSpec) -> SchedulerSpec:
    standbys = entry["standbys"].integer(0, most=MAX_STANDBYS)
    if not section.given:
        own = Election() if spec.name == DEFAULT_SCHEDULER else Election(lease=spec.name)
        return replace(spec, standbys=standbys, election=own if standbys else None)
    if election := read_election(section):
        return replace(spec, standbys=standbys, election=election)
    if standbys:
        entry["standbys"].fail(
            "need an election, and leaderElect is false. For a race, use replicas with `sharding: none`"
        )
    return spec


def _warn_of_shared_leases(sections: dict[str, Field], specs: list[SchedulerSpec], source: Source) -> None:
    holders: dict[str, str] = {}
    for spec in sorted(specs, key=lambda spec: spec.name != DEFAULT_SCHEDULER):
        if spec.election and not spec.concurrency.traits.one_turn:
            lease = _lease(spec.election)
            if (holder := holders.setdefault(lease, spec.name)) != spec.name:
                source.warn(
                    sections[spec.name],
                    f"{spec.name} waits for the Lease {lease}, which {holder} holds, so it will schedule nothing "
                    f"while {holder} lives. Give it a resourceName of its own",
                )


def _lease(election: Election) -> str:
    return f"{election.namespace}/{election.lease}"
