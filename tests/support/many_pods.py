"""A result with as many pods as a test wants, without the run that they would take."""

from emulator.measure.output.spool import packed
from emulator.saving.csv_text import csv_rows
from emulator.spec.result import TABLES, Result


def table(name, rows):
    return packed(csv_rows([TABLES[name], *([row.get(column) for column in TABLES[name]] for row in rows)]))


def with_pods(result, count, changed=None):
    """Pod `p-N` is created at N ms, and waits N % 1000 ms for room. `changed` has other cells for some N."""

    def row(number):
        created, waited = number / 1000, number % 1000 / 1000
        names = {"namespace": "default", "name": f"p-{number}", "job": f"j-{number // 10}", "node": f"n-{number % 7}"}
        causes = dict.fromkeys(("controller", "quota", "schedulerQueue", "bindLimit", "conflicts", "kubelet"), 0)
        times = {"wanted": created, "created": created, "bound": created + waited, "started": created + waited}
        cells = names | causes | times | {"noRoom": waited, "phase": "Running", "uid": f"u{number}"}
        return cells | (changed or {}).get(number, {})

    empty = {f"{name}.csv": table(name, ()) for name in ("jobs", "waits", "attempts", "notices")}
    return Result(result, empty | {"pods.csv": table("pods", map(row, range(count)))})
