"""The report of one run, or of several side by side."""

from collections.abc import Mapping, Sequence

from emulator.measure.meter import Meters
from emulator.report import charts, conflicts, figures, over_time
from emulator.report.description import description_of
from emulator.report.findings.ranking import findings
from emulator.report.gpus import gpu_charts
from emulator.report.page import Section
from emulator.report.run import DrawSection, Run
from emulator.spec.result import Result


def sections_of(results: Mapping[str, Result], meters: Meters, more: Sequence[DrawSection]) -> list[Section]:
    """Lay out the report. `meters` and the sections in `more` come from the add-ons."""
    pens = charts.pens([result["model"] for result in results.values()])
    runs = [Run(name, result, pen) for (name, result), pen in zip(results.items(), pens, strict=True)]
    first_conflicts = list(conflicts.first_conflicts(runs))
    return [
        Section("Findings", description_of(results), findings=findings(results, meters)),
        Section("Pods", explored={run.name: run.result for run in runs if "pods.csv" in run.result.files}),
        figures.figures_section(runs, meters),
        figures.expect_section(runs),
        over_time.start_times(runs),
        *(draw(runs) for draw in more),
        *figures.titled_sections(runs, meters),
        Section("Over time", over_time.unmarked_faults(runs), charts=list(over_time.series(runs))),
        Section(
            "Nodes",
            "How full each node was, by the resource of which its running pods requested the largest share.",
            charts=list(over_time.heat_maps(runs)),
        ),
        Section(
            "GPUs",
            "A row is a device. In a large cluster it is a node, or several of one kind, and labels name the kinds.",
            charts=list(gpu_charts(runs)),
        ),
        conflicts.who_lost(runs),
        Section(
            "One conflict",
            points=[story for story, _ in first_conflicts],
            charts=[chart for _, chart in first_conflicts],
        ),
    ]
