from apiserver.client.informer import Informer, unparsed
from apiserver.model.kinds import PODS
from tests.support.builders import pod


def test_an_informer_whose_history_is_gone_lists_again_and_reports_the_difference(cluster):
    def name(obj):
        return obj and obj["metadata"]["name"]

    seen = []
    cluster.add(pod("kept"), pod("deleted"))
    context = cluster.virtual.contexts["scenario"]
    informer = Informer(context, PODS, unparsed, lambda old, new: seen.append((name(old), name(new))))
    cluster.virtual.finish(informer.start())
    seen.clear()
    with cluster.virtual.loop.running():
        cluster.registry.cache.disconnect_all()
    cluster.call("delete", PODS, "default", "deleted")
    cluster.add(pod("new"))
    cluster.registry.cache.forget_history()
    cluster.advance("1s")
    cluster.add(pod("later"))
    cluster.advance("1s")
    assert seen == [("deleted", None), (None, "new"), (None, "later")]
