"""Concurrent writes to a live server, and what its restart keeps."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.apiserver.quotas import names, quota
from tests.support.builders import pod
from tests.support.commands import serving
from tests.support.needs import program
from tests.support.request_table import WIDGET_DEFINITION, widget


def test_a_quota_holds_under_concurrent_creates_and_it_and_custom_kinds_survive_a_restart(tmp_path):
    program("etcd")
    home, widgets = "/api/v1/namespaces/default", "/apis/example.com/v1/namespaces/default/widgets"
    with serving(tmp_path / "state", "apiserver", "--store", "etcd") as api, ThreadPoolExecutor(16) as pool:
        api.request("POST", f"{home}/resourcequotas", quota(pods="10"))
        codes = list(pool.map(lambda index: api.request("POST", f"{home}/pods", pod(f"p{index}"))[0], range(48)))
        api.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", WIDGET_DEFINITION)
        api.request("POST", widgets, widget())
    assert sorted(codes) == [201] * 10 + [403] * 38
    with serving(tmp_path / "state", "apiserver", "--store", "etcd") as api:
        assert api.request("POST", f"{home}/pods", pod("late"))[0] == 403
        assert names(api.get(widgets)) == ["w"]
