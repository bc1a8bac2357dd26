"""Starts a cluster, loads it with Locust, and stops it. Options that are not listed here go to Locust."""

import signal
import sys
from argparse import ArgumentParser
from pathlib import Path

from loadtest.launch import cluster_up, locust

_DEFAULTS = ("--users", "20", "--run-time", "30s")


def main() -> int:
    parser = ArgumentParser("python -m loadtest", description=__doc__, allow_abbrev=False)
    parser.add_argument("--scenario", default=Path(__file__).with_name("cluster.yaml"))
    parser.add_argument("--model", help="in place of the scenario's concurrency model")
    parser.add_argument("--web", action="store_true", help="serve Locust's page, and wait there for a start")
    options, for_locust = parser.parse_known_args()
    model = ["--model", options.model] if options.model else []
    mode = [] if options.web else ["--headless", "--only-summary"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting a cluster from {options.scenario}", file=sys.stderr)
    try:
        with cluster_up(options.scenario, *model) as up, locust(up.kubeconfig, *mode, *_DEFAULTS, *for_locust) as load:
            # Locust needs the cluster to clean up and report. Ctrl-C reaches it from the terminal.
            signal.signal(signal.SIGINT, lambda *_: None)
            signal.signal(signal.SIGTERM, lambda *_: load.terminate())
            return load.wait()
    except KeyboardInterrupt:
        return 1


sys.exit(main())
