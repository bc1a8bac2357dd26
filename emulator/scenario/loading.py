"""Loads a scenario: applies its overrides, reads each section, and checks the sections against each other."""

import gc
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from apiserver.model import requests
from apiserver.model.cluster_settings import settings_requests
from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.emulation.control_plane import (
    UNLIMITED,
    UPSTREAM,
    read_control_plane,
)
from apiserver.model.emulation.timings import MEASURED_TIMINGS, ROUND_TIMINGS, read_times
from apiserver.model.input.documents import only_document
from apiserver.model.input.fields import Field, InputError
from apiserver.model.input.yaml_text import read_documents
from apiserver.model.kinds import NODES, PODS
from apiserver.registry.write.warnings import idle_settings
from emulator.scenario.checks.cautions import (
    check_with_model,
    warn_of_idle_settings,
    warn_of_idle_workloads,
    warn_of_octals,
    warn_of_unread_requests,
)
from emulator.scenario.checks.dry_run import dry_run
from emulator.scenario.checks.job_names import warn_of_taken_names, with_own_job_names
from emulator.scenario.checks.pod_limit import check_pods_at_once
from emulator.scenario.checks.targets import check_targets
from emulator.scenario.description import with_description
from emulator.scenario.examples import find_scenario
from emulator.scenario.expect.grammar import KnownNames, read_expectations
from emulator.scenario.expect.spelling.check import check_spelling
from emulator.scenario.expect.spelling.words import ScenarioWords
from emulator.scenario.installed import SCENARIO_KEYS, AddOns
from emulator.scenario.objects.reapplying import with_earlier_manifests
from emulator.scenario.overrides import apply_override
from emulator.scenario.prefill import place_prefill
from emulator.scenario.resolved import KEYS_THAT_NAME_FILES, resolved_document
from emulator.scenario.sections.devices import device_manifests, slice_requests
from emulator.scenario.sections.gangs import with_gang_resources
from emulator.scenario.sections.manifests import read_manifests
from emulator.scenario.sections.metrics import read_metrics, spell_out_loads
from emulator.scenario.sections.nodes import check_node_count, parse_pool_nodes, pools_of_slurm, read_groups, read_nodes
from emulator.scenario.sections.outsiders import EXTERNAL, read_outsiders
from emulator.scenario.sections.replay import read_replay
from emulator.scenario.sections.reschedule import rescheduled
from emulator.scenario.sections.samples import DRAWING_SECTIONS, with_samples
from emulator.scenario.sections.schedulers import names_under, read_concurrency, read_schedulers, with_dumped_names
from emulator.scenario.sections.timeline import read_timeline
from emulator.scenario.sections.workloads import read_workloads
from emulator.scenario.source import Source
from emulator.scenario.traces.gpu_demand import with_gpu_demand
from emulator.spec.scenario import Scenario
from schedulers.concurrency import MODELS, read_model
from schedulers.settings import Concurrency

API_VERSION = "schedlab/v1"

_MANY_BLOCKS = 500_000

ScenarioLike = str | PathLike[str] | Mapping[str, Any]


def read_scenario(given: ScenarioLike, overrides: Sequence[str], open_to_clients: bool, built_in: AddOns) -> Scenario:
    """Read a scenario from a file, a built-in's name or a mapping. Raises InputError."""
    with _collector_paused():
        document, folder = _open(given)
        # Blanks go before the overrides too, so that an override's index counts entries as the saved scenario does.
        document = original = _without_blanks(document)
        lists_schedulers = document["schedulers"].given or any(map(_sets_schedulers, overrides))
        if not document["schedulers"].given:
            document.value |= {"schedulers": Field.of([{"name": DEFAULT_SCHEDULER}], document.source)}
        file_keys = (*KEYS_THAT_NAME_FILES, *built_in.keys_that_name_files)
        for assignment in overrides:
            document = apply_override(document, assignment, folder, file_keys)
        document = _without_blanks(document)
        add_ons = built_in.with_named(document["addOns"].entries(), folder)
        scenario = _read(
            document, original, Source(folder, dict(add_ons.kinds), add_ons.manifest_rules), add_ons, lists_schedulers
        )
        words = ScenarioWords(scenario, open_to_clients, add_ons.vocabulary, add_ons.described, add_ons.manifest_rules)
        check_spelling(words, add_ons.meters)
        return scenario


def sweep_section(given: ScenarioLike) -> Field:
    """Return the section that says what `schedlab sweep` varies and draws. A single run does not read it."""
    return _open(given)[0]["sweep"]


def _open(given: ScenarioLike) -> tuple[Field, Path]:
    if isinstance(given, Mapping):
        return Field.of(dict(given), "scenario"), Path()
    path = find_scenario(str(given))
    documents = read_documents(path)
    if not documents:
        raise InputError(f"{path}:1: is empty, and a scenario was expected")
    if len(documents) > 1:
        documents[1].fail("a scenario is one document. Put Kubernetes objects under `manifests`")
    return with_description(only_document(documents, str(path), "scenario"), path), path.parent


def _without_blanks(document: Field) -> Field:
    """Drop the empty entries of each section, and the `x-` keys, which are only a place for YAML anchors."""
    sections = {key: section for key, section in document.items() if not key.startswith("x-")}
    for key, section in sections.items():
        if isinstance(section.value, list):
            sections[key] = replace(section, value=[entry for entry in section.value if entry.given])
    return Field(sections, document.source, document.line)


def _sets_schedulers(assignment: str) -> bool:
    return assignment.partition("=")[0].strip() == "schedulers"


def _model_names(concurrency: Concurrency, original: Field, source: Source) -> list[str]:
    """Return the models that an `expect` line may name. A file's own model stays known when an override replaces it."""
    names = [*MODELS, concurrency.model]
    with suppress(InputError):  # the override may be there because the file's own model cannot be loaded
        names.append(read_model(original["concurrency"]["model"], source.folder)[0])
    return list(dict.fromkeys(names))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector. Nearly all that loading builds is kept, so collecting would only double the time."""
    was_enabled, blocks = gc.isenabled(), sys.getallocatedblocks()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
        if sys.getallocatedblocks() > blocks + _MANY_BLOCKS:  # the dry run's API server is one large reference cycle
            gc.collect()


def _read(document: Field, original: Field, source: Source, add_ons: AddOns, lists_schedulers: bool) -> Scenario:
    """Read the overridden `document`. `original` is the document as it was before the overrides."""
    document["kind"].choice(("Scenario",), "Scenario")
    document.only(*SCENARIO_KEYS, *add_ons.scenario_keys)["apiVersion"].choice((API_VERSION,), API_VERSION)
    document.value |= {key: with_samples(each, source) for key, each in document.items() if key in DRAWING_SECTIONS}
    seed, warmup = document["seed"].integer(1), document["warmup"].duration(0.0)
    recorded = read_replay(document, source)
    duration = document["duration"].duration() if document["duration"].given else recorded.length
    if duration is not None and warmup >= duration:
        document["warmup" if warmup else "duration"].fail("leaves no time to measure")
    cooldown = document["cooldown"].duration(0.0)
    if cooldown and duration is None:
        source.warn(document["cooldown"], "has no effect without a `duration`, as the run goes on until it is idle")
    control_plane = read_control_plane(document["controlPlane"], add_ons.rate_limits)
    usual = ROUND_TIMINGS if document["controlPlane"].value == UNLIMITED else MEASURED_TIMINGS
    latency = read_times(document["latency"], usual.latency)
    concurrency = read_concurrency(document["concurrency"], source)
    if pools := pools_of_slurm(document, source):
        document.value["nodes"] = pools
    pool_nodes = read_nodes(document["nodes"], source)
    source.node_groups = read_groups(document["nodes"], source)
    pooled = {node["metadata"]["name"] for node in pool_nodes}
    manifests = read_manifests(document["manifests"], source, recorded.listing, at_start=True, pools=pooled)
    if not lists_schedulers:
        document.value["schedulers"] = with_dumped_names(document["schedulers"], manifests, recorded.writes)
    schedulers = read_schedulers(
        document["schedulers"], concurrency, control_plane, usual._replace(latency=latency), source
    )
    names = [name for scheduler in schedulers for name in names_under(scheduler)]
    source.offered.update(name for each in schedulers if each.engine == "slurm" for name in each.config.licenses)
    workloads = read_workloads(document["workloads"], names, duration is not None, source)
    workloads = with_gang_resources(with_own_job_names(workloads), schedulers)
    manifests = rescheduled(document["reschedule"], manifests, source)
    manifests += device_manifests(document["nodes"], workloads, manifests, source)
    timeline = read_timeline(document["timeline"], duration, source, schedulers)
    models = _model_names(concurrency, original, source)
    known = KnownNames(models, source.kinds, add_ons.result_fields, add_ons.vocabulary.named_after_owner)
    expectations = read_expectations(document["expect"], duration, known)

    metrics = read_metrics(document["metrics"], duration is not None, source)
    steps = [*recorded.creations, *timeline]
    written = [*(each.request for each in manifests), *(request for step in steps for request in step.requests)]
    spell_out_loads(metrics, document["metrics"], [*(r.body for r in written), *(w.template for w in workloads)])
    for field, request in (*manifests, *(each for step in timeline for each in step.manifests)):
        for text in idle_settings(request.resource, request.body, add_ons.extension):
            source.warn(field, text)
    check_pods_at_once(workloads, manifests, timeline, duration)
    check_node_count(len(pool_nodes) + sum(each.request.resource == NODES for each in manifests), document["manifests"])
    more_nodes, bound, policies = dry_run(manifests, workloads, steps, seed, add_ons.extension, source.calendar)
    source.manifest_nodes = more_nodes
    settings = add_ons.read_settings(document, source)
    nodes = parse_pool_nodes(pool_nodes) + more_nodes
    if clash := {node.name for node in nodes[: len(pool_nodes)]} & {node.name for node in more_nodes}:
        document["manifests"].fail(f"the node {min(clash)!r} is in a pool too")
    may_grow = bool(source.node_groups) or add_ons.may_add_nodes(document, written)
    workloads = [with_gpu_demand(workload, nodes, seed) for workload in workloads]
    check_targets(document, steps, concurrency, schedulers, nodes, may_grow, source)
    warn_of_idle_settings(document, schedulers, nodes, source)
    warn_of_idle_workloads(workloads, names, duration, source)
    warn_of_unread_requests(workloads, schedulers, source)
    check_with_model(document, concurrency, schedulers, latency, nodes, source)
    warn_of_taken_names(workloads, manifests, source)
    stored = {name: settings[name] for name, key in add_ons.scenario_keys.items() if key.is_stored}
    prefill = place_prefill(workloads, nodes, bound, policies, seed, source, add_ons.extension)
    setup = [
        *settings_requests(concurrency.traits.checks_bindings, stored),
        *(requests.create(NODES, node) for node in pool_nodes),
        *slice_requests(pool_nodes),
        *(manifest.request for manifest in manifests),
        *(requests.create(PODS, pod) for pod in prefill),
    ]
    outsiders = read_outsiders(document["schedulers"])
    warn_of_octals(document, source)
    saved = resolved_document(document.as_written(), source, seed, latency, concurrency, schedulers, add_ons)
    document["description"].text("")
    saved["controlPlane"] = saved.get("controlPlane") or UPSTREAM
    known_when_saved = [line.text for line in expectations if line.model in (None, concurrency.model, *MODELS)]
    if len(known_when_saved) < len(expectations):  # the saved file no longer names the model that was overridden
        saved["expect"] = known_when_saved
    return Scenario(
        seed=seed,
        duration=duration,
        warmup=warmup,
        cooldown=0.0 if duration is None else cooldown,
        latency=latency,
        control_plane=control_plane,
        concurrency=concurrency,
        schedulers=[scheduler for scheduler in schedulers if scheduler.engine != EXTERNAL],
        outsiders=outsiders,
        workloads=workloads,
        nodes=nodes,
        node_groups=source.node_groups,
        setup=setup,
        timeline=with_earlier_manifests(timeline, manifests),
        expectations=expectations,
        metrics=metrics,
        add_ons=add_ons.references,
        settings=settings,
        kinds=source.kinds,
        warnings=source.warnings,
        document={"apiVersion": API_VERSION, "kind": "Scenario", **saved},
        calendar=source.calendar,
        replay=recorded.replay and recorded.replay.without_scaling_of({group.name for group in source.node_groups}),
    )
