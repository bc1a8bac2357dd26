import pytest

from emulator.report.sweep.curves import Chart, curves_of
from emulator.report.sweep.findings import of_chart


@pytest.mark.parametrize(("second", "ending"), [(2, "c (9). b is above a by 1."), (1, "c (9).")])
def test_the_lowest_throughput_is_not_said_to_lead_and_a_tie_has_no_gap(second, ending):
    chart = Chart("Throughput", "case", "throughput", y_label="pods a second")
    runs = [
        {"set": {"case": name}, "seed": seed, "result": {"model": None, "throughput": value}}
        for name, value in (("a", 1), ("b", second), ("c", 9))
        for seed in (1, 2)
    ]
    assert of_chart(chart, curves_of(chart, runs)).splitlines()[0].endswith(ending)
