"""Settings are compared seed by seed."""

import csv
import io
from dataclasses import replace

import pytest

from emulator.display import sweep_tables
from emulator.experiments.sweep.csv_files import differences_table
from emulator.experiments.sweep.run import run_study
from emulator.experiments.sweep.study import plan_study
from emulator.measure.statistics.estimates import Reading, estimate, paired_difference
from emulator.runtime.executor import in_turn
from emulator.saving.csv_text import csv_rows


def by_seed(*values, bound=False):
    return {seed: Reading(value, bound) for seed, value in enumerate(values)}


def test_a_difference_that_every_seed_shows_is_clear_however_much_the_seeds_differ():
    slower, baseline = by_seed(11, 52, 93), by_seed(10, 50, 90)
    found = paired_difference(slower, baseline)
    assert (found.mean, found.half_width) == (2, pytest.approx(4.303 / 3**0.5, abs=0.001))  # Student's t for 2 degrees
    assert estimate(slower.values()).half_width > 100


@pytest.mark.parametrize(("own", "base", "bound"), [(True, False, "≥ "), (False, True, "≤ "), (True, True, None)])
def test_a_difference_from_a_lower_bound_is_a_bound(own, base, bound):
    found = paired_difference(by_seed(3, 4, bound=own), by_seed(1, 1, bound=base))
    assert (found and found.bound) == bound


SCENARIO = {
    "controlPlane": "unlimited",
    "nodes": [{"name": "node", "capacity": {"cpu": 100}}],
    "schedulers": [{"name": "s", "replicas": 2, "thinkTime": {"task": 0}}],
    "workloads": [{"name": "w", "jobs": 5, "arrivals": "1s", "duration": {"exponential": "1m"}}],
}


def test_a_sweep_gives_each_difference_with_its_own_interval():
    study = plan_study(SCENARIO, ["latency.start=0s,2s"], 3, [], [])
    text = csv_rows(differences_table(["latency.start"], run_study(study, in_turn))).decode()
    (row,) = (row for row in csv.DictReader(io.StringIO(text)) if row["figure"] == "workloads.w.toFinish.mean")
    assert (row["latency.start"], row["baseline.latency.start"]) == ("2s", "0s")
    assert [float(row[key]) for key in ("low95", "high95")] == pytest.approx([2, 2], abs=0.001)


def test_tables_say_when_a_model_runs_fewer_replicas():
    study = plan_study(SCENARIO, ["concurrency.model=monolithic,shared-state"], 2, [], [])
    means, differences = sweep_tables.of_sweep(replace(study, compares=True), run_study(study, in_turn))
    assert [next(iter(column.cells)) for column in means.columns] == ["replicas run", "1 of 2", "2 of 2"]
    assert differences.title == "Differences from monolithic"
