"""Clients for any Kubernetes API server, through the standard API alone."""
