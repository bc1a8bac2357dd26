"""The autoscalers inside the API server: strategies, the VPA's admission controller, and a migration."""
