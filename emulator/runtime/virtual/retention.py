"""What a virtual run keeps. A run is faster if it drops what nothing will read."""

from typing import NamedTuple

from apiserver.model import fast_paths
from apiserver.model.kinds import EVENTS, FAULTS
from emulator.measure.meter import Meters
from emulator.scenario.expect.grammar import reads_files
from emulator.spec.scenario import Scenario


class Retention(NamedTuple):
    """What a virtual run keeps besides its figures."""

    files: bool
    routine_events: bool  # Scheduled and FailedScheduling, on which no built-in figure rests
    history: bool  # the store's contents and the watch history; dropping them saves a tenth of a run in cache misses


EVERYTHING = Retention(files=True, routine_events=True, history=True)


def retention_for(scenario: Scenario, with_files: bool, meters: Meters) -> Retention:
    """Return the least that a run must keep. The store and the watch history are read only after a fault."""
    if not fast_paths.are_on():
        return EVERYTHING
    files = with_files or any(map(reads_files, scenario.expectations))
    return Retention(files, files or any(EVENTS in meter.watches for meter in meters), has_faults(scenario))


def has_faults(scenario: Scenario) -> bool:
    requests = (*scenario.setup, *(request for step in scenario.timeline for request in step.requests))
    return any(step.fault for step in scenario.timeline) or any(request.resource == FAULTS for request in requests)
