"""Resumes metrics and shared loads. They follow scenario time, so they go on after a restart as jobs and steps do."""

from msgspec.structs import replace

from emulator.checkpoints import CLOCK, Position
from emulator.spec.plan import Plan
from emulator.spec.scenario import Scenario


def has_curves(scenario: Scenario) -> bool:
    return bool(scenario.metrics) or any("schedlab/shared-cpu" in str(request.body) for request in scenario.setup)


def resumed_plan(plan: Plan, position: Position) -> Plan:
    """Return the plan for a restart, in which each queue starts at the length that was last recorded."""
    lengths = position.stored.get(CLOCK, {}).get("queues", {})
    metrics = [replace(each, initial=lengths.get(each.series, each.initial)) for each in plan.metrics]
    return replace(plan, metrics=metrics, elapsed=position.elapsed)
