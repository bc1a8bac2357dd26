"""Charts of conflicts: who lost to whom, and one conflict step by step."""

import json
from collections import Counter
from collections.abc import Iterator

from apiserver.model.objects import Obj
from emulator.measure.styles import seconds
from emulator.report import charts
from emulator.report.page import Section
from emulator.report.run import Run

_MAX_SCHEDULERS = 32
_REFUSAL = "#b3261e"


def who_lost(runs: list[Run]) -> Section:
    drawn, cuts = [], []
    for run in runs:
        rows = run.result.table("conflicts") if "conflicts.csv" in run.result.files else ()
        if pairs := Counter((row["scheduler"], row["winner"] or "unknown") for row in rows):
            involved = Counter(name for pair in pairs.elements() for name in pair)
            names = sorted((name for name, _ in involved.most_common(_MAX_SCHEDULERS)), key=lambda n: (len(n), n))
            counts: list[list[float | None]] = [[pairs[loser, winner] for winner in names] for loser in names]
            heat = charts.heat_map(names, names, counts, "conflicts", zmin=0, texttemplate="%{z}" * (len(names) <= 12))
            y = charts.axis("lost", type="category", autorange="reversed")
            chart = charts.figure(run.name, [heat], charts.axis("won", type="category"), y)
            drawn.append(charts.leading(chart, "rivals", [run.name]))
            if len(involved) > len(names):
                shown = sum(pairs[loser, winner] for loser in names for winner in names)
                cuts.append(
                    f"{run.name}: of {len(involved):,} replicas, these {len(names)} had the most conflicts."
                    f" Between them were {shown:,} of the {pairs.total():,}."
                )
    return Section("Who lost to whom", " ".join(cuts), charts=drawn)


def first_conflicts(runs: list[Run]) -> Iterator[tuple[str, Obj]]:
    """Yield each run's first conflict, in words and as a timeline."""
    for run in runs:
        if "clash.json" in run.result.files:
            with run.result.open("clash.json") as file:
                clash = json.load(file)
            if clash:
                yield f"{run.name}: {_story(clash)}", _timeline(run, clash)


def _story(clash: Obj) -> str:
    winner, loser = clash["winner"], clash["loser"]
    ending = (
        f"The Binding succeeded, and the kubelet rejected the pod ({clash['reason']})."
        if clash["kind"] == "atKubelet"
        else f"The API server refused the commit ({clash['reason']})."
    )
    return (
        f"{winner['scheduler']} bound {winner['pod']} to {clash['node']} at {seconds(winner['commit'])}. "
        f"{loser['scheduler']} had not seen that, and {seconds(loser['commit'] - winner['commit'])} later "
        f"sent {loser['pod']} there too. {ending}"
    )


def _timeline(run: Run, clash: Obj) -> Obj:
    sides, at_kubelet = (clash["winner"], clash["loser"]), clash["kind"] == "atKubelet"
    origin = min(time for side in sides for time in (side["view"], side["commit"]) if time is not None)
    unit, size = charts.time_unit(clash["refused"] - origin)
    refuser = f"kubelet of {clash['node']}" if at_kubelet else "API server"

    def lane(name: str, steps: list[tuple[float | None, str, str]], colour: str) -> Obj:
        known = [((time - origin) / size, said, symbol) for time, said, symbol in steps if time is not None]
        times, words, symbols = zip(*known, strict=True)
        look: Obj = {"mode": "lines+markers+text", "textposition": "top center", "cliponaxis": False}
        marks: Obj = {"text": list(map(charts.text, words)), "marker": {"size": 12, "symbol": symbols}}
        return charts.line(name, times, [charts.text(name)] * len(times), charts.Pen(colour, "solid"), **look, **marks)

    lanes = [
        lane(
            side["scheduler"], [(side["view"], "view", "circle-open"), (side["commit"], sent, "circle")], run.pen.colour
        )
        for side, sent in zip(sides, ("binding", "binding" if at_kubelet else "commit"), strict=True)
    ]
    lanes.append(lane(refuser, [(clash["refused"], clash["reason"], "x")], _REFUSAL))
    span = max((clash["refused"] - origin) / size, 0.001)
    x = charts.axis(f"time from the first view ({unit})", range=[-0.08 * span, 1.2 * span])
    y = charts.axis("", type="category", range=[2.5, -0.7])
    chart = charts.figure(run.name, lanes, x, y, showlegend=False, height=260)
    return charts.leading(chart, "pod", [run.name] * 3, winner=clash["winner"]["pod"], loser=clash["loser"]["pod"])
