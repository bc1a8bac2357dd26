"""Checks what a finding says against the run's tables, with none of the code that wrote it."""

import re
from collections import Counter

from pytest import approx

CAUSES = {
    "their controller": "controller",
    "quota": "quota",
    "the scheduler": "schedulerQueue",
    "room": "noRoom",
    "the bind limit": "bindLimit",
    "conflicts": "conflicts",
    "the kubelet": "kubelet",
}
_PARTS = {"N": r"([\d,]+)", "TIME": r"(?:≥ )?([\d,.]+ m?s)", "CAUSE": f"({'|'.join(CAUSES)})", "SHARE": r"([\d.]+)%"}
_CLAIMS = {}


def claim(pattern):
    return lambda check: _CLAIMS.setdefault(re.sub(r"<(\w+)>", lambda part: _PARTS[part[1]], pattern), check)


def check_finding(finding, result, warmup):
    """Check each claim that the finding makes, and that it leads to pods or jobs that the run had."""
    run = Tables(result, warmup)
    found = [(check, each) for pattern, check in _CLAIMS.items() for each in re.finditer(pattern, finding.text)]
    assert found, f"nothing in this can be checked: {finding.text}"
    for check, each in found:
        check(run, *map(_value, each.groups()))
    jobs = {f"{job['namespace']}/{job['name']}" for job in result.table("jobs")}
    assert selected(finding.pods, result) or jobs & set(finding.pods.jobs), finding.pods


def selected(pods, result):
    """Return the rows of pods.csv that a PodSelection means."""
    losers = {row["pod"] for row in result.table("conflicts")}

    def is_meant(row):
        key, job = (f"{row['namespace']}/{row[column]}" for column in ("name", "job"))
        cells = key, job, row["workload"], row["node"], row["scheduler"], row["reason"]
        wanted = pods.names, pods.jobs, pods.workloads, pods.nodes, pods.schedulers, pods.reasons
        return (
            all(cell in values for cell, values in zip(cells, wanted, strict=True) if values)
            and (not pods.causes or any(float(row[cause] or 0) for cause in pods.causes))
            and (not pods.conflicted or key in losers)
            and not (pods.never_started and row["started"])
            and float(row["deleted"] or row["finished"] or "inf") >= (pods.start or 0)
            and (pods.end is None or float(row["wanted"] or row["created"]) <= pods.end)
        )

    return list(filter(is_meant, result.table("pods")))


def _value(text):
    if text and (number := re.fullmatch(r"([\d,.]+)( m?s)?", text)):
        return float(number[1].replace(",", "")) / (1000 if number[2] == " ms" else 1)
    return text


def near(value):
    return approx(value, rel=0.006)  # figures are written with three digits


class Tables:
    def __init__(self, result, warmup):
        self.result, self.warmup, self.end = result, warmup, result["simulatedSeconds"]
        self.pods = {f"{row['namespace']}/{row['name']}": row for row in result.table("pods")}

    def waits(self):
        found = Counter()
        for row in self.result.table("waits"):
            if float(row["start"]) >= self.warmup and row["cause"] != "uncounted":
                found[row["cause"]] += float(row["seconds"])
        return found

    def notices(self, *reasons):
        return [row for row in self.result.table("notices") if row["reason"] in reasons]

    def conflicts(self, kind):
        return [row for row in self.result.table("conflicts") if row["kind"] == kind]


@claim("<SHARE> of it for <CAUSE>")
def _share(run, share, cause):
    waits = run.waits()
    assert share == approx(100 * waits[CAUSES[cause]] / waits.total(), abs=0.06)


@claim("waited <N> pod-seconds for <CAUSE>")
def _total_wait(run, total, cause):
    assert total == approx(run.waits()[CAUSES[cause]], abs=0.6)


@claim(r"<N> of [\d,]+ pods? waited <TIME>(?: to <TIME>)?(?: \(median [^)]+\))? for <CAUSE>")
def _waiters(run, count, least, most, cause):
    waits = [wait for row in run.result.table("pods") if (wait := float(row[CAUSES[cause]] or 0)) >= 0.1]
    assert (count, least, most or least) == (len(waits), near(min(waits)), near(max(waits)))


@claim(r"<N> (at commit|at the kubelet), where")
def _clashes(run, count, where):
    assert count == len(run.conflicts("atCommit" if where == "at commit" else "atKubelet"))


@claim("<N> placements? clashed unnoticed")
def _breaches(run, count):
    assert count == len(run.conflicts("unnoticed"))


@claim(r"<N> pods? (?:was|were) (preempted|evicted)[^.]*? threw away <N> pod-seconds")
def _lost_work(run, count, how, work):
    reasons = ("Evicted",) if how == "evicted" else ("Preempted", "PreemptionByScheduler")
    victims = [run.pods[name] for name in {row["name"] for row in run.notices(*reasons)}]
    assert count == len(victims)
    assert work == approx(sum(float(pod["finished"]) - float(pod["started"]) for pod in victims), abs=0.6)


@claim(r"After (?:kill|delay) scheduler/\S+ at <TIME>, .*?recovery took <TIME>\. That cost <N> pod-seconds in waiting")
def _held_up(run, start, took, cost):
    rows = [
        (float(row["start"]), float(row["end"])) for row in run.result.table("waits") if row["cause"] != "uncounted"
    ]
    meanwhile = sum(max(0, min(end, start + took) - max(begin, start)) for begin, end in rows)
    assert cost == approx(meanwhile, rel=0.05)


@claim(r"a standby took over, and recovery took <TIME>")
def _standby(run, took):
    *_, last = run.notices("LeaderElection")
    assert "standby" in last["message"]
    assert took == approx(float(last["time"]) - run.result["faults"][0]["start"], abs=0.2)


@claim(r"recovery took <TIME>\. The (?:node|zone) \S+ never came back\. That cost <N> pod-seconds")
def _lost_nodes(run, took, cost):
    down = {row["name"] for row in run.notices("Down")} - {row["name"] for row in run.notices("Up")}
    lost = [pod for pod in run.pods.values() if pod["reason"] == "NodeLost" and pod["node"] in down]
    assert cost == approx(len(lost) * took, rel=0.03)


@claim(r"drain (\S+), at <TIME>, failed")
def _stuck_drain(run, node, start):
    assert (node, approx(start, abs=0.1)) in [(row["name"], float(row["time"])) for row in run.notices("Cordoned")]
    assert any(pod["node"] == node and not pod["finished"] for pod in run.pods.values())


@claim("<N> nodes? (?:was|were) (added|removed)")
def _moves(run, count, move):
    assert count == sum(float(row["time"]) > 0 for row in run.notices(move.title()))


@claim(r"([\d.]+) for (\S+) \(([\d.]+) node-hours\)")
def _cost(run, cost, pool, hours):
    own = run.result["autoscaling"]["pools"][pool]
    assert (cost, hours) == (near(own["cost"]), near(own["nodeHours"]))


@claim(r"(\S+) peaked at <N> replicas? and ended with <N>")
def _scaled(run, name, peak, last):
    replicas = [float(row[f"replicas.{name}"]) for row in run.result.table("autoscaling")]
    assert (peak, last) == (max(replicas), replicas[-1])


@claim("could not remove <N> little-used nodes")
def _kept(run, count):
    blocked, removed = ({row["name"] for row in run.notices(each)} for each in ("ScaleDownBlocked", "Removed"))
    assert count == len(blocked - removed)


@claim(r"(\S+) was throttled for <TIME>")
def _throttled(run, pod, took):
    assert took == near(
        sum(int(row["throttled_usec"]) for row in run.result.table("containers") if row["pod"] == pod) / 1e6
    )


@claim("For <TIME>, some container got less CPU")
def _starved(run, took):
    assert took == near(run.end - max(float(pod["started"]) for pod in run.pods.values()))


@claim(r"<N> pods? ran on <N> nodes?")
def _spread(run, pods, nodes):
    ran = [pod["node"] for pod in run.pods.values() if pod["started"]]
    assert (pods, nodes) == (len(ran), len(set(ran)))
