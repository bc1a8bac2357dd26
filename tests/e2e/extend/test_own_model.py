"""A user's concurrency model reaches other processes."""

import pickle
import subprocess
import sys

from apiserver.model.core.heartbeats import RARE_HEARTBEAT
from emulator.runtime.loading import load_scenario
from emulator.runtime.processes import processes_of
from tests.support.schedulers.own_model import ROOT, scenario, write_model


def test_a_process_that_has_not_imported_the_file_can_unpickle_its_part(tmp_path):
    model = write_model(tmp_path, "    def processes(self): return {'extra': lambda context: f'made with {context}'}")
    sent = pickle.dumps(processes_of(load_scenario(scenario(model)), RARE_HEARTBEAT)["extra"])
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)('a context'))"
    done = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True, check=True, cwd=ROOT)
    assert done.stdout == b"made with a context\n"
