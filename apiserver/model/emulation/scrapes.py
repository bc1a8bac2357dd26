"""When metrics-server reads the kubelets' counters."""

import math

RESOLUTION = 15.0  # seconds, as in its standard manifests
SHORTEST_WINDOW = 10.0  # a container that was younger than this at a scrape has no metrics from it

# Upstream's scrapes are not in step with the HPA's periods, so the latest scrape is half a period old on average.
SCRAPE_AGE = RESOLUTION / 2


def last_scrape(time: float) -> float:
    return math.floor((time + SCRAPE_AGE) / RESOLUTION) * RESOLUTION - SCRAPE_AGE
