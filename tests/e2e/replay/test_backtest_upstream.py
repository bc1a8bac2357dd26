"""The short form of the benchmark `backtest`."""

import pytest

from loadtest.bench.fidelity.backtest import measure
from tests.support.needs import program


@pytest.mark.slow
def test_a_backtest_of_the_real_control_plane_is_within_15_percent_and_exact_on_pods():
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        program(name)
    figures = list(measure(seconds=11))
    assert all(figure.holds for figure in figures), "\n".join(map(str, figures))
