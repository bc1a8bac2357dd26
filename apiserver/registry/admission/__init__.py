"""What may change or refuse a valid write: priorities, limit ranges, quotas, namespaces' lifecycle and webhooks."""
