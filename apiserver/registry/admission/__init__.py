"""The built-in admission plugins: Priority, LimitRanger, ResourceQuota, NamespaceLifecycle and the webhooks."""
