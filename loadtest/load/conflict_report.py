"""The conflicts between two readings of /metrics."""

from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from loadtest.load.cluster import Cluster

_KINDS = ("atCommit", "atKubelet", "unnoticed")

Counts = Counter[tuple[str, str]]  # by scheduler, and kind or "attempts"


def read_counts(cluster: Cluster) -> Counts:
    with cluster.open("GET", "/metrics") as response:
        families = list(text_string_to_metric_families(response.read().decode()))
    return Counter(
        {
            (sample.labels["scheduler"], sample.labels.get("kind", "attempts")): int(sample.value)
            for family in families
            if family.name in ("schedlab_conflicts", "schedlab_placement_attempts")
            for sample in family.samples
        }
    )


def conflict_table(before: Counts, after: Counts) -> list[str]:
    if before - after:
        return ["The conflict rate is unknown: the cluster's counts started over during the run."]
    counts = after - before
    names = sorted({name for name, _ in counts})
    rows = [(name, [counts[name, kind] for kind in ("attempts", *_KINDS)]) for name in names]
    rows.append(("all", [sum(counts[name, kind] for name in names) for kind in ("attempts", *_KINDS)]))
    width = max(len(name) for name in ("scheduler", *names))
    lines = [f"{'scheduler':{width}}" + "".join(f"{title:>11}" for title in ("attempts", *_KINDS)) + "  conflict rate"]
    for name, (attempts, *conflicts) in rows:
        rate = f"{sum(conflicts) / attempts:.2%}" if attempts else "-"
        lines.append(f"{name:{width}}" + "".join(f"{count:>11,}" for count in (attempts, *conflicts)) + f"{rate:>15}")
    return lines
