from tests.support.builders import job, node, pod


def test_a_timelines_delete_takes_a_jobs_pods_with_it(make_cluster):
    cluster = make_cluster(
        manifests=[node("n1"), job("train", pod("task", on="n1"))], timeline=[{"at": "10s", "delete": "job/train"}]
    )
    cluster.advance("9s")
    assert len(cluster.list("pods")) == 1
    cluster.advance("1m")
    assert cluster.list("pods") == []
