"""The controller of Coscheduling's PodGroups. Its plugin is in the `kube` engine."""
