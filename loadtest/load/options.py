"""Options beside Locust's own. Its web page shows them too."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from apiserver.model.input.fields import parse_stated_amount
from loadtest.load.curves import CURVES


def add_options(parser: Any) -> None:
    parser.set_defaults(web_host="127.0.0.1", master_bind_host="127.0.0.1")  # Locust's own are every address
    parser.set_defaults(num_users=10, spawn_rate=100)  # ten are the fewest that have each kind in its share
    for name, parse, default, what in (
        ("pace", _positive(float), 1.0, "Actions a second, for each user."),
        ("job-size", _positive(int), 3, "A batch job has from 1 to this many pods."),
        ("gang-size", _positive(int), 4, "Pods in a gang."),
        ("service-size", _positive(int), 3, "Replicas of a service."),
        ("pod-seconds", _positive(float), 2.0, "How long a job's pods run."),
        ("pod-cpu", _amount_of("cpu"), "500m", "Each pod's CPU request."),
        ("pod-memory", _amount_of("memory"), "512Mi", "Each pod's memory request."),
        ("schedulers", str, "", "The schedulers to use, with commas between. Default: all of the cluster's."),
        ("steps", _positive(int), 5, "step: how many it takes to reach --users."),
        ("period", _positive(float), 0.0, "Seconds in a step, or from burst to burst. Default: a share of --run-time."),
    ):
        variable = f"LOCUST_{name.upper().replace('-', '_')}"
        parser.add_argument(f"--{name}", type=parse, default=default, help=what, env_var=variable)
    parser.add_argument(
        "--shape", choices=list(CURVES), default="steady", help="How users come and go.", env_var="LOCUST_SHAPE"
    )


def _positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := parse(text)) < float("inf"):
            raise ArgumentTypeError(f"must be above 0, not {text}")
        return value

    return number


def _amount_of(resource: str) -> Callable[[str], str]:
    def quantity(text: str) -> str:
        parse_stated_amount(resource, text)
        return text

    return quantity
