"""Filter and score results that are kept from one pod to the next. Callers use only `ResultCache.find`.

`plan` has what follows from a pod's spec, `node_scores` what follows from the Nodes, `pod_scores` what follows from
the pods on each node, and `unschedulable` the diagnosis of a pod that fits nowhere.
"""
