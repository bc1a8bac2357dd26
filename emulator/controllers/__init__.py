"""kube-controller-manager: its controllers, by subject, and the parts that controllers are built from."""
