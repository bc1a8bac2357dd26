"""The kube engine, which emulates kube-scheduler: the Scheduling Framework, its queue and its plugins."""
