"""CapacityScheduling's ElasticQuota and its controller. Its plugin is in the `kube` engine."""
