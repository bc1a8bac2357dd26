"""The Kubernetes-compatible API server, and what its clients share with it."""
