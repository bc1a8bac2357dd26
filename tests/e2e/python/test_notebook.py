"""The shipped notebook, in a real Jupyter kernel."""

import json
import sys

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

from tests.support.commands import environment
from tests.support.needs import ROOT


def test_the_notebook_runs_and_shows_its_answers(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    check = "assert len({run.result.digest for run in swept}) == 8  # each seed, count and plugin made a difference"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    (folder := tmp_path / "python3").mkdir()
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / "kernel.json").write_text(json.dumps({"argv": command, "display_name": "Python", "language": "python"}))
    kernels = KernelSpecManager(kernel_dirs=[str(tmp_path)])
    manager = AsyncKernelManager(
        kernel_spec_manager=kernels, ip="127.0.0.1", connection_file=str(tmp_path / "connection.json")
    )
    client = NotebookClient(notebook, km=manager, timeout=120)
    client.execute(cwd=str(tmp_path), env=environment(IPYTHONDIR=str(tmp_path / "ipython")), cleanup_kc=True)
    shown = [output.data["text/html"] for cell in cells for output in cell.outputs if "data" in output]
    result, slowest, story, swept, pivot, room = shown
    assert "Pods waited" in result and "toStart" in slowest and "default/batch-" in story
    assert "Differences from 2, default" in swept and "noisy" in pivot and "Pod default/large" in room
