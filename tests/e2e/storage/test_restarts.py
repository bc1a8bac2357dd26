"""`schedlab apiserver` on a real etcd, stopped, killed and replaced."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from emulator.runtime.etcd.server import local_etcd
from tests.support.builders import pod
from tests.support.commands import eventually, pause, schedlab, serving
from tests.support.needs import program

PODS = "/api/v1/namespaces/default/pods"


def version(obj):
    return int(obj["metadata"]["resourceVersion"])


def names(served):
    return sorted(item["metadata"]["name"] for item in served.get(PODS)["items"])


@pytest.fixture
def etcd(tmp_path):
    (tmp_path / "logs").mkdir()
    with local_etcd(program("etcd"), tmp_path) as started:
        yield started


def test_a_state_directory_brings_everything_back_after_sigkill(tmp_path):
    program("etcd")
    with serving(tmp_path / "state", "apiserver") as first:
        kept = first.request("POST", PODS, pod("kept"))[1]
        first.request("POST", PODS, pod("gone"))
        first.request("DELETE", f"{PODS}/gone")
        last = version(first.get(PODS))
        first.process.kill()
        first.process.wait()
    (tmp_path / "state" / "kubeconfig").unlink()
    with serving(tmp_path / "state", "apiserver") as second:
        assert second.get(PODS)["items"] == [kept]
        assert version(second.request("POST", PODS, pod("new"))[1]) > last


def test_outages_of_etcd_and_a_takeover_lose_nothing(tmp_path, etcd):
    with ExitStack() as stack, ThreadPoolExecutor(1) as threads:
        first = stack.enter_context(serving(tmp_path / "first", "apiserver", "--etcd", etcd.url))
        first.request("POST", PODS, pod("before"))

        # etcd dies with a write under way, so its outcome is unknown.
        pause(etcd.child.process)
        unknown = threads.submit(first.request, "POST", PODS, pod("unknown"))
        etcd.child.kill()
        assert unknown.result()[0] == 503
        assert [first.request("POST", PODS, pod("refused"))[0], first.request("GET", PODS)[0]] == [503, 503]
        etcd.child.start()
        eventually(lambda: first.open("GET", "/readyz").status == 200)
        assert names(first) == ["before"]

        joining = threads.submit(stack.enter_context, serving(tmp_path / "second", "apiserver", "--etcd", etcd.url))
        output = tmp_path / "second.out"
        eventually(lambda: output.exists() and "Waiting to take over" in output.read_text())
        assert first.request("POST", PODS, pod("meanwhile"))[0] == 201
        pause(first.process)
        try:
            second = joining.result()
        finally:
            first.process.send_signal(signal.SIGCONT)
        assert names(second) == ["before", "meanwhile"]
        assert first.process.wait(60) == 1
        assert first.output().endswith(f"another API server has taken over etcd at {etcd.url}\n")


def test_a_state_directory_of_a_newer_format_is_left_as_it_is(tmp_path):
    (tmp_path / "format").write_text("2\n")
    done = schedlab("apiserver", "--state-dir", tmp_path)
    assert (done.returncode, done.stderr) == (
        1,
        f"{tmp_path} has format 2, and this release reads 1. Upgrade schedlab\n",
    )
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("format", "2\n")]


def test_a_bad_endpoint_is_bad_input():
    done = schedlab("apiserver", "--etcd", "127.0.0.1:2379,127.0.0.1:port")
    assert (done.returncode, done.stderr) == (
        2,
        "--etcd: '127.0.0.1:port' is not an endpoint, such as http://127.0.0.1:2379\n",
    )
