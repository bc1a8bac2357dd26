"""Whole runs, and all tests that start a process. `make quick` leaves this folder out."""

import signal

import pytest

from emulator.runtime.live.session import live_session
from emulator.runtime.options import LiveOptions
from tests.support.etcd import users_etcd
from tests.support.needs import program

# A shell starts a background job with SIGINT ignored. The commands that tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def etcd_url(tmp_path_factory):
    with users_etcd(tmp_path_factory.mktemp("etcd")) as url:
        yield url


@pytest.fixture(scope="session")
def live():
    """Ray and etcd, started once. Set `live.speed`, then call `live.run(load_scenario(…), lambda _: None)`."""
    program("etcd")
    with live_session(LiveOptions(store="etcd"), lambda _: None) as session:
        yield session
