"""Registers the commands, and turns their failures into one line and an exit code."""

import gc
import signal
import sys

import typer

from emulator.cli.commands import (
    advice,
    backtest,
    calibrate,
    capacity,
    cgroups,
    chaos,
    cluster,
    examples,
    explain,
    nodes,
    ray_nodes,
    recording,
    report,
    runs,
    sweeps,
    verify,
    why,
)
from emulator.cli.process_options import with_allowed_hosts, with_verbose

EXIT_FAILURE, EXIT_BAD_INPUT = 1, 2

app = typer.Typer(
    help="Emulate a cluster in which several schedulers work at once, and measure what that costs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(with_verbose(with_allowed_hosts(runs.run)))
app.command()(with_verbose(with_allowed_hosts(runs.compare)))
app.command()(with_verbose(with_allowed_hosts(sweeps.sweep)))
app.command()(with_allowed_hosts(advice.advise))
app.command()(with_verbose(with_allowed_hosts(verify.verify)))
app.command()(with_verbose(with_allowed_hosts(backtest.backtest)))
app.command()(calibrate.calibrate)
app.command()(with_verbose(nodes.nodes))
app.command()(with_verbose(with_allowed_hosts(cluster.up)))
app.command()(with_allowed_hosts(cluster.apiserver))
app.command()(recording.snapshot)
app.command()(recording.record)
app.command()(cluster.status)
app.command()(cgroups.cgroups)
app.command()(chaos.chaos)
app.command()(with_allowed_hosts(explain.explain))
app.command()(why.why)
app.command()(with_allowed_hosts(capacity.capacity))
app.command()(report.report)
app.command()(examples.examples)
app.command()(ray_nodes.ray_head)
app.command()(ray_nodes.ray_worker)


def main() -> None:
    # SIGTERM unwinds as Ctrl-C does, and so stops all children.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(200_000, 20, 100)  # imports make many objects and no garbage, and most later objects live long
    try:
        app(prog_name="schedlab")
    except Exception as error:
        from apiserver.model.input.fields import InputError
        from apiserver.model.run_errors import RunError, attributed

        if not isinstance(failure := attributed(error), InputError | RunError):
            raise
        print(failure, file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT if isinstance(failure, InputError) else EXIT_FAILURE)
    finally:
        gc.freeze()  # otherwise the interpreter would scan every object as it exits
