"""Finds the empirical distributions whose samples are in a file, and writes the samples into the scenario."""

from dataclasses import replace

from apiserver.model.input.fields import Field
from emulator.scenario.source import Source

DRAWING_SECTIONS = ("workloads", "latency", "schedulers")

_WITHOUT_DISTRIBUTIONS = ("template", "trace", "config")


def with_samples(field: Field, source: Source, key: str = "") -> Field:
    """Return the field with each `{empirical: {trace: FILE}}` as the values and weights that the file holds."""
    if isinstance(field.value, list):
        return replace(field, value=[with_samples(entry, source) for entry in field.entries()])
    if not isinstance(field.value, dict) or key in _WITHOUT_DISTRIBUTIONS:
        return field
    if key == "empirical" and "trace" in field.value:
        from emulator.scenario.traces.samples import read_samples  # imported late, as most runs read no table

        return read_samples(field, source)
    return replace(field, value={name: with_samples(item, source, name) for name, item in field.items()})
