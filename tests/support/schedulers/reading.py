"""Reads what the scheduler has written about a pod."""

from apiserver.model.objects import condition_of


def node_of(cluster, name):
    return cluster.pod(name)["spec"].get("nodeName")


def why_pending(cluster, name):
    return condition_of(cluster.pod(name), "PodScheduled")["message"]
