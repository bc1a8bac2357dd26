"""The answer of `advise` as a table."""

from rich.table import Table

from apiserver.model.objects import Obj
from emulator.display.tables import plain_table
from emulator.experiments.advice.search import Question
from emulator.measure.styles import UNKNOWN, number, percent

_HEADER = ("model", "rank", "replicas", "jobs/s", "times today's", "limit", "busyness", "conflict rate", "utilization")


def advice_table(question: Question, rows: list[Obj], most_replicas: int) -> Table:
    table = plain_table(_HEADER, map(_cells, rows), names=3)
    table.title = f"The highest steady arrival rate with {question.objective} (today: {question.rate:.3g} jobs/s)"
    table.caption = "The limit and the figures after it are of the lowest rate that missed."
    for model in (each.model for each in question.candidates if each.one_turn and most_replicas > 1):
        table.caption += f" {model} has one turn to take, so it runs one replica however many are asked for."
    return table


def _cells(row: Obj) -> list[str]:
    rate = ("at least " if row["atLeast"] else "") + number(row["rate"]) if row["rate"] != 0 else "none"
    if row["rate"] and row["interval"] is not None:
        rate += f" ± {number(row['interval'])}"
    evidence = (percent(row[key]) for key in ("busyness", "conflictRate", "utilization"))
    counts = (str(row[key]) for key in ("rank", "replicas"))
    return [row["model"], *counts, rate, number(row["factor"]), row["limit"] or UNKNOWN, *evidence]
