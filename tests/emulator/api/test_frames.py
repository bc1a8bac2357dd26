"""Results and sweeps as DataFrames, and as a notebook shows them."""

import sys
from html.parser import HTMLParser

import numpy as np
import pytest

import emulator
from emulator.measure.output.spool import packed
from emulator.saving.csv_text import csv_rows, plain_rows
from emulator.spec.result import TABLES
from schedulers.engines.kube.api import Filter, unschedulable
from tests.support.builders import pod
from tests.support.needs import ROOT
from tests.support.small import small

MARKUP = "=<img src=x onerror=alert(1)> & [bold]$x$"


class Parsed(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += f"{data}|"


def test_columns_have_their_types_whatever_they_hold(tmp_path):
    result = emulator.run(small(manifests=[pod("007", cpu=1, duration="1s"), pod("null", cpu=99)]), out=tmp_path)
    pods = result.frame("pods").set_index("name")
    assert pods.loc["007", "phase"] == "Succeeded"
    assert pods.loc["null", ["node", "started"]].isna().all()
    assert pods.started.count() == result.pods.started == 5
    jobs, conflicts = result.frame("jobs"), result.frame("conflicts")
    assert jobs[["name", "measured", "pods", "submitted"]].dtypes.tolist() == ["string", bool, "int64", "float64"]
    assert conflicts.empty and conflicts[["time", "node"]].dtypes.tolist() == ["float64", "string"]
    assert result.frame("series")[["time", "running"]].dtypes.tolist() == ["float64", "int64"]
    for name in TABLES:
        assert emulator.Result.load(tmp_path).frame(name).equals(result.frame(name))
    assert (tmp_path / "report.html").exists()
    with pytest.raises(emulator.InputError, match=r"no table 'pod'\. Did you mean pods"):
        result.frame("pod")


@pytest.mark.parametrize("write", [csv_rows, plain_rows])
@pytest.mark.parametrize("text", ["=1+1", "-3", "'=x", "''@x", "'plain", "NA", 'a,"b"\nc', " é "])
def test_users_text_comes_back_as_it_was(write, text):
    result = emulator.Result({}, {"notices.csv": packed(write([("time", "message"), (-1.5, text)]))})
    assert result.frame("notices").values.tolist() == [[-1.5, text]]


def test_a_result_of_the_first_release_has_frames_and_shows_itself():
    result = emulator.Result.load(ROOT / "tests/e2e/release-0.1/result")
    assert len(result.frame("conflicts")) == result.conflicts.atKubelet == 1
    assert "table" in Parsed(result).tags


@pytest.mark.parametrize("text", ["namespace,created\na,1,2", "namespace;created\na;1", "namespace,created\na,n/a", ""])
def test_a_damaged_table_is_named(tmp_path, text):
    (path := tmp_path / "pods.csv").write_text(text)
    with pytest.raises(emulator.InputError, match=f"{path}: is not as schedlab saved it"):
        emulator.Result({}, {"pods.csv": path}).frame("pods")


def test_without_pandas_only_frames_fail(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    monkeypatch.delitem(sys.modules, "emulator.spec.frames", raising=False)
    result = emulator.run(small())
    assert "Pods waited" in Parsed(result).text
    with pytest.raises(ImportError, match=r"pip install 'schedlab\[pandas\]'"):
        result.frame("pods")


def test_markup_stays_text():
    class Refuses(Filter):
        def filter(self, cycle, node):
            return unschedulable(MARKUP)

    with emulator.Cluster(small(jobs=1), plugins=[Refuses]) as cluster:
        cluster.advance(1)
        story, result = cluster.why(), cluster.result()
    result.notes.append(MARKUP)
    swept = emulator.sweep(small(), {"case": {MARKUP: {"nodes.n.count": 1}}}, workers=1)
    for shown in (story, result, swept, emulator.Comparison({MARKUP: result})):
        assert MARKUP in Parsed(shown).text and "img" not in Parsed(shown).tags
        assert MARKUP in shown.to_text()
    assert swept.frame().case.tolist() == [MARKUP]
    assert story.frame().text.str.contains(MARKUP, regex=False).any()


def test_a_sweeps_frames_have_its_axes_and_seeds(tmp_path):
    vary = {"workloads.w.jobs": np.arange(1, 3), "workloads.w.gang": [np.False_]}
    swept = emulator.sweep(small(), vary, seeds=np.array([7, 2]), workers=1, out=tmp_path)
    frame = swept.frame()
    rows = frame[["set.workloads.w.jobs", "workloads.w.gang", "seed", "pods.started"]]
    assert rows.values.tolist() == [[1, False, 7, 1], [1, False, 2, 1], [2, False, 7, 2], [2, False, 2, 2]]
    assert rows.dtypes.tolist() == ["int64", bool, "int64", "int64"] and frame.error.isna().all()
    assert swept.frame("summary").query("figure == 'pods.started'")["mean"].tolist() == [1, 2]
    assert swept.frame("differences").query("figure == 'pods.started'")["mean"].tolist() == [1]
    assert swept.frame("pods").groupby("workloads.w.jobs").size().to_dict() == {1: 2, 2: 4}
    assert "seeds 7, 2" in Parsed(swept).text
    assert all(run.resumed for run in emulator.sweep(small(), vary, seeds=[2], workers=1, out=tmp_path))
