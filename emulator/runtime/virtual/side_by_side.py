"""A few virtual runs at once, each in a forked process. Starting Ray would take longer than most of them do."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Generator, Mapping
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from apiserver.model.input.fields import InputError
from apiserver.model.objects import Obj
from apiserver.model.run_errors import RunError
from emulator.measure.recorder import Progress
from emulator.runtime.system.children import die_with_parent
from emulator.runtime.virtual.collector import collect_rarely_from_now_on
from emulator.runtime.virtual.run import run_virtual
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario

CAN_FORK = sys.platform == "linux"  # elsewhere it is not safe

_Message = Progress | tuple[Obj, dict[str, bytes | Path]] | Exception  # the tuple holds a result's figures and files


def run_side_by_side(
    scenarios: Mapping[str, Scenario],
    workers: int | None,
    with_files: bool,
    on_start: Callable[[str], None],
    on_progress: Callable[[str, Progress], None],
) -> Generator[tuple[str, Result], None, None]:
    """Each result with its name, as it ends. After a failure no more runs start, and those under way are finished."""
    if workers is not None and workers < 1:
        raise InputError("--workers: must be at least 1")
    waiting, width = list(scenarios), workers or len(os.sched_getaffinity(0))
    running: dict[Connection, tuple[str, BaseProcess]] = {}
    failure: Exception | None = None
    try:
        while waiting or running:
            while waiting and len(running) < width:
                on_start(name := waiting.pop(0))
                pipe, process = _fork(scenarios[name], with_files)
                running[pipe] = name, process
            ready = wait(running)
            for pipe in [each for each in running if each in ready]:
                name, process = running[pipe]
                if isinstance(message := _receive(pipe, name, process), Progress):
                    on_progress(name, message)
                    continue
                _end(pipe, running.pop(pipe)[1])
                if isinstance(message, Exception):
                    failure, waiting = failure or message, []
                else:
                    yield name, Result(*message)
    finally:
        for pipe, (_, process) in running.items():
            _end(pipe, process)
    if failure:
        raise failure


def _fork(scenario: Scenario, with_files: bool) -> tuple[Connection, BaseProcess]:
    reader, writer = multiprocessing.Pipe(duplex=False)
    with writer:
        process = multiprocessing.get_context("fork").Process(target=_run, args=(scenario, with_files, writer))
        process.start()
    return reader, process


def _run(scenario: Scenario, with_files: bool, parent: Connection) -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent takes Ctrl-C, and ends this process
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    collect_rarely_from_now_on()
    outcome: _Message
    try:
        result = run_virtual(scenario, parent.send, with_files)
        outcome = dict(result), result.files
    except (InputError, RunError) as error:
        outcome = error
    sys.stdout.flush()  # what a plugin has printed
    parent.send(outcome)


def _receive(pipe: Connection, name: str, process: BaseProcess) -> _Message:
    try:
        message: _Message = pipe.recv()
    except (EOFError, OSError):
        process.join()
        if process.exitcode == -signal.SIGKILL:
            return RunError(f"{name}: the run was killed. If memory ran out, try --workers 1")
        return RunError(f"{name}: the run stopped with exit code {process.exitcode}")
    return message


def _end(pipe: Connection, process: BaseProcess) -> None:
    process.kill()
    process.join()
    pipe.close()
