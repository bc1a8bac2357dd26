"""Kubelet admission: whether a node takes a pod, and which pods are preempted to make room for a critical pod."""
