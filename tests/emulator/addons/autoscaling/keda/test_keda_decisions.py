"""Expected values follow KEDA 2.20.2: pkg/scalers/, and pkg/scaling/ with the tests of its executor."""

import pytest

from apiserver.model.input.fields import InputError
from emulator.addons.autoscaling.keda.decisions import decide, jobs_to_add
from emulator.addons.autoscaling.keda.formula import Formula
from emulator.addons.autoscaling.keda.specs import parse_scaled_job, parse_scaled_object
from emulator.addons.autoscaling.server.keda_webhook import warnings
from tests.support.emulator.autoscalers import scaled_job, scaled_object, trigger


@pytest.mark.parametrize(
    ("given", "target", "activation"),
    [
        (trigger("kafka"), 10, 0),
        (trigger("kafka", lagThreshold="50", activationLagThreshold="7"), 50, 7),
        (trigger("kafka", threshold="50", activationThreshold="7"), 10, 0),
        (trigger("redis-cluster"), 5, 0),
        (trigger("rabbitmq"), 20, 0),
        (trigger("rabbitmq", queueLength="3", activationValue="2"), 3, 2),
        (trigger("rabbitmq", mode="MessageRate", value="0.5"), 0.5, 0),
        (trigger("aws-sqs-queue"), 5, 0),
        (trigger("aws-kinesis-stream"), 2, 0),
        (trigger("aws-cloudwatch", targetMetricValue="9", activationTargetMetricValue="1.5"), 9, 1.5),
        (trigger("artemis-queue"), 10, 10),
        (trigger("azure-eventhub"), 64, 0),
        (trigger("gcp-pubsub"), 10, 0),
        (trigger("gcp-storage"), 100, 0),
        (trigger("pulsar"), 10, 0),
        (trigger("datadog", queryValue="4", activationQueryValue="1"), 4, 1),
        (trigger("postgresql", targetQueryValue="2.5"), 2.5, 0),
        (trigger("redis-streams", streamLength="8", lagCount="3"), 8, 0),
        (trigger("redis-streams", consumerGroup="g", streamLength="8"), 5, 0),
        (trigger("redis-streams", consumerGroup="g", pendingEntriesCount="8", lagCount="3"), 3, 0),
        (trigger("selenium-grid", activationThreshold="2"), 1, 2),
        (trigger("github-runner", targetWorkflowQueueLength="3"), 3, 3),
        (trigger("memory", value="1Ki") | {"metricType": "AverageValue"}, 1024, 0),
    ],
)
def test_a_scaler_has_its_own_keys_and_defaults(given, target, activation):
    (parsed,) = parse_scaled_object(scaled_object(given)).triggers
    assert (parsed.target, parsed.activation) == (target, activation)


def test_a_key_of_another_scaler_draws_a_warning():
    ((path, warning),) = warnings(scaled_object(trigger("kafka", threshold="5")))
    assert path[-1] == "threshold"
    assert "has no effect: the kafka scaler reads lagThreshold" in warning


FALLBACK = {"failureThreshold": 3, "replicas": 4}
CRON = {"start": "0 9 * * *", "end": "0 17 * * *", "desiredReplicas": "2"}


def modifiers(formula, **more):
    return {"scalingModifiers": {"formula": formula, "target": "2"} | more}


@pytest.mark.parametrize(
    ("obj", "error"),
    [
        (scaled_object(trigger("prometheus")), "threshold: is required"),
        (scaled_object(idleReplicaCount=0), "must be less than minReplicaCount"),
        (scaled_object(minReplicaCount=101), "minReplicaCount"),
        (scaled_object(trigger(name="a"), trigger(name="a")), "another trigger"),
        (scaled_object(trigger() | {"metricType": "Utilization"}), "metricType"),
        (scaled_object(trigger("cron", **CRON) | {"useCachedMetrics": True}), "not supported"),
        (scaled_object(trigger("cron", **CRON | {"end": "0 9 * * *"})), "must differ"),
        (scaled_object(trigger("cpu", value="50"), fallback=FALLBACK), "other than cpu"),
        (scaled_object(fallback=FALLBACK | {"behavior": "scalingModifiers"}), "needs advanced"),
        (scaled_object(trigger(name="a"), advanced=modifiers("a + b")), "has 'b', which is neither"),
        (scaled_object(trigger(name="a"), advanced=modifiers("a > 1")), "does not give a number"),
        (scaled_object(trigger(name="a"), advanced=modifiers("(a")), "ends too early"),
        (scaled_object(trigger(name="a"), advanced=modifiers("(" * 999)), "limit of 400"),
        (scaled_object(trigger(name="a"), advanced=modifiers("a", target="0")), "target"),
    ],
)
def test_what_keda_refuses_is_refused(obj, error):
    with pytest.raises(InputError, match=error):
        parse_scaled_object(obj)


IDLE = {"idleReplicaCount": 0, "minReplicaCount": 5}


@pytest.mark.parametrize(
    ("spec", "current", "state", "expected"),
    [
        ({}, 0, "active", 1),
        ({}, 7, "active", 7),
        ({"minReplicaCount": 5}, 0, "active", 5),
        ({"minReplicaCount": 5}, 2, "active", 2),
        ({"minReplicaCount": 5}, 2, "", 5),
        ({"minReplicaCount": 5}, 9, "cooled", 9),
        ({}, 7, "", 7),
        ({}, 7, "cooled", 0),
        (IDLE, 0, "cooled", 0),
        (IDLE, 2, "active", 5),
        (IDLE, 9, "cooled", 0),
        ({}, 7, "cooled failed", 7),
        ({"minReplicaCount": 5}, 2, "failed", 2),
        ({"fallback": FALLBACK}, 7, "cooled failed", 7),
        ({"fallback": FALLBACK | {"replicas": 0}}, 7, "cooled failed", 0),
        ({"notes": {"paused-scale-in": "true"}}, 7, "cooled", 7),
        ({"notes": {"paused-scale-in": "False"}}, 7, "cooled", 0),
        ({"notes": {"paused-scale-out": "yes"}}, 0, "active", 0),
        ({"notes": {"force-activation": "true"}}, 0, "cooled", 1),
    ],
)
def test_a_poll_scales_only_from_and_to_rest(spec, current, state, expected):
    parsed = parse_scaled_object(scaled_object(**spec))
    assert decide(parsed, current, "active" in state, "failed" in state, "cooled" in state).replicas == expected


def custom(deduction, share):
    return {
        "strategy": "custom",
        "customScalingQueueLengthDeduction": deduction,
        "customScalingRunningJobPercentage": share,
    }


@pytest.mark.parametrize(
    ("strategy", "queue", "running", "pending", "most", "expected"),
    [
        ({}, 3, 2, 0, 5, 1),
        ({}, 9, 0, 0, 5, 5),
        (custom(1, "0.5"), 3, 2, 0, 5, 1),
        (custom(1, "0.5"), 10, 0, 0, 10, 9),
        (custom(1, ""), 2, 0, 0, 5, 2),
        (custom(None, "0.5"), 10, 2, 0, 100, 9),
        ({"strategy": "accurate"}, 3, 2, 0, 5, 3),
        ({"strategy": "accurate"}, 5, 4, 2, 5, 1),
        ({"strategy": "accurate"}, 15, 15, 15, 20, 0),
        ({"strategy": "accurate"}, 20, 15, 10, 20, 5),
        ({"strategy": "eager"}, 4, 3, 0, 10, 4),
        ({"strategy": "eager"}, 4, 1, 6, 10, 3),
    ],
)
def test_a_strategy_deducts_the_jobs_that_exist(strategy, queue, running, pending, most, expected):
    spec = parse_scaled_job(scaled_job(scalingStrategy=strategy, maxReplicaCount=most))
    assert jobs_to_add(spec, [(queue, 1)], running, pending) == expected


@pytest.mark.parametrize(("calculation", "expected"), [("max", 2), ("min", 5), ("avg", 4), ("sum", 7)])
def test_triggers_are_chosen_by_their_queues_and_not_by_their_jobs(calculation, expected):
    spec = parse_scaled_job(scaled_job(scalingStrategy={"multipleScalersCalculation": calculation}))
    assert jobs_to_add(spec, [(20, 10), (10, 2)], 0, 0) == expected


@pytest.mark.parametrize(("running", "expected"), [(0, 2), (2, 3), (5, 0)])
def test_the_minimum_of_jobs_comes_first_and_counts_towards_the_maximum(running, expected):
    spec = parse_scaled_job(scaled_job(minReplicaCount=2, maxReplicaCount=5))
    assert jobs_to_add(spec, [(9, 1)], running, 0) == expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(a + b) / 2", 4),
        ("a - b - 1 + 2 * 3 ** 2", 21),
        ("-b ^ 2 + a", 2),
        ("a < 7 ? a + b >= 9 ? 5 : 10 : 0", 10),
        ("count([a, b, 0], {# > 1}) > 1 && not (a == b) ? 5 : 0", 5),
        ("max(a, b) + ceil(b / 4) + sum(filter([a, b], # < 3))", 9),
        ("let half = a / 2; if half > b { half } else { b }", 3),
        ("gone ?? b * 2", 4),
        ("gone ?? nil", None),
    ],
)
def test_a_formula_follows_the_precedence_of_expr(formula, expected):
    values = {"a": 6.0, "b": 2.0, "gone": None}
    assert Formula(formula, values).evaluate(values) == expected
