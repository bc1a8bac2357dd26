"""Plays a comparison's virtual runs at the same time, each in a forked process."""

import multiprocessing
import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from apiserver.model.input.fields import InputError
from apiserver.model.objects import Obj
from apiserver.model.run_errors import RunError
from emulator.measure.recorder import Progress
from emulator.runtime.executor import Failure
from emulator.runtime.log import lines_labelled
from emulator.runtime.system.collector import collect_rarely_from_now_on
from emulator.runtime.virtual.run import OnProgress, run_virtual
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario

CAN_FORK = sys.platform == "linux"  # forking is not safe on other systems

_Outcome = tuple[Obj, dict[str, bytes | Path]] | InputError | RunError  # the tuple holds a result's figures and files


def run_side_by_side(
    scenarios: Mapping[str, Scenario],
    workers: int | None,
    with_files: bool,
    on_start: Callable[[str], None],
    on_progress: Callable[[str, Progress], None],
) -> Generator[tuple[str, Result], None, None]:
    """Yield each run's name and result as it ends. After a failure no run starts, and those under way are finished."""
    names, errors = list(scenarios), list[Exception]()
    pipes = {name: multiprocessing.Pipe(duplex=False) for name in names}

    def calls() -> Iterator[Callable[[], _Outcome]]:
        for name, (_, writer) in pipes.items():
            if not errors:
                on_start(name)
                yield partial(_play, name, scenarios[name], writer.send, with_files)

    def relay_progress() -> None:
        for name, (reader, _) in pipes.items():
            while reader.poll():
                on_progress(name, reader.recv())

    from emulator.runtime.system.forks import in_forks  # a single run does not pay for importing pebble

    with closing(in_forks(calls(), workers, relay_progress)) as outcomes:
        for index, outcome in outcomes:
            if isinstance(outcome, Failure):
                errors.append(RunError(f"{names[index]}: {outcome.cause}"))
            elif isinstance(outcome, Exception):
                errors.append(outcome)
            else:
                yield names[index], Result(*outcome)
    if errors:
        raise errors[0]


def _play(name: str, scenario: Scenario, on_progress: OnProgress, with_files: bool) -> _Outcome:
    collect_rarely_from_now_on()
    try:
        with lines_labelled(name):
            result = run_virtual(scenario, on_progress, with_files)
    except (InputError, RunError) as error:  # the class of the error decides the command's exit code
        return error
    return dict(result), result.files
