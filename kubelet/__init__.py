"""Emulated kubelets, which admit pods as real kubelets do and run their containers as timers.

`fleet` runs a `node.Kubelet` for each Node. `admission`, `pods`, `eviction` and `kernel` hold a kubelet's parts.
"""
