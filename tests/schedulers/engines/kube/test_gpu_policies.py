"""The GPU policies' arrays, against the paper's definitions written out for one node."""

import math
from random import Random

import numpy as np
import pytest

from apiserver.model.core.pod import parse_pod
from schedulers.cell import Cell
from schedulers.engines.kube.plugins.gpus.policies import NEVER, Demand, TypicalPods, best_fit_scores, gradient_scores
from schedulers.engines.kube.plugins.gpus.seen_pods import SeenPods
from tests.support.builders import pod

SHAPES = [(4000, 0, 0), (2000, 1, 250), (6000, 1, 600), (8000, 1, 1000), (16000, 2, 1000), (1000, 4, 1000)]
COUNTS = [3, 9, 5, 7, 2, 1]


def fragmentation(free, cpu, accepted):
    def fragment(wanted_cpu, gpus, milli, accepts):
        runs = gpus and accepts and cpu >= wanted_cpu and sum(each >= milli for each in free) >= gpus
        return sum(each for each in free if each < milli or not runs)

    weighted = zip(SHAPES, accepted, COUNTS, strict=True)
    return sum(count * fragment(*shape, accepts) for shape, accepts, count in weighted) / sum(COUNTS)


def best_score(free, cpu, accepted, wanted_cpu, gpus, milli):
    fitting = [device for device, room in enumerate(free) if room >= milli]
    choices = [[device] for device in fitting] if gpus == 1 else [fitting[:gpus]]
    afters = ([room - milli * (device in taken) for device, room in enumerate(free)] for taken in choices)
    least = min(fragmentation(after, cpu - wanted_cpu, accepted) for after in afters)
    return int(100 / (1 + math.exp((least - fragmentation(free, cpu, accepted)) / 1000)))


@pytest.mark.parametrize(("cpu", "gpus", "milli"), SHAPES)
def test_fgd_scores_as_the_paper_defines(cpu, gpus, milli):
    random = Random(cpu)
    nodes = [
        (free, random.randrange(cpu, 24000), [random.random() < 0.8 for _ in SHAPES])
        for free in (random.choices([0, 150, 400, 750, 1000, 1000], k=8) for _ in range(300))
        if sum(each >= milli for each in free) >= gpus
    ]
    free, free_cpu, accepted = map(np.array, zip(*nodes, strict=True))
    of_cpu, of_gpus, of_milli = np.array(SHAPES).T
    needs = np.where(accepted & (of_gpus > 0), of_milli, NEVER).astype(np.int16)
    typical = TypicalPods(of_cpu, of_gpus, needs, np.array(COUNTS))
    scores = gradient_scores(free, free_cpu, Demand(cpu, gpus, np.full(len(nodes), milli)), typical).max(axis=1)
    assert scores.tolist() == [best_score(*each, cpu, gpus, milli) for each in nodes]
    assert len(set(scores.tolist())) > 5


def test_best_fit_weighs_the_cpus_and_the_gpus_that_are_left_alike():
    cpu, gpu = np.array([0, 128_000, 64_000, 32_000]), np.array([0, 8000, 0, 500])
    assert best_fit_scores(cpu, gpu, 128_000, 8000).tolist() == [100, 0, 75, 84]


def test_the_typical_pods_are_the_most_frequent_shapes_that_make_95_percent():
    seen = SeenPods(Cell())
    for cpu, count in ((1, 2), (2, 60), (3, 3), (4, 35)):
        for index in range(count):
            seen.see(same := parse_pod(pod(f"p-{cpu}-{index}", cpu=cpu)))
            seen.count(same, 0, 1)
    assert [(shape.cpu, count) for shape, count in seen.typical()] == [(2000, 60), (4000, 35)]
