"""The autoscalers inside the API server: strategies, and the VPA's admission controller."""
