"""kube-scheduler: the Scheduling Framework, its queue and its plugins."""
