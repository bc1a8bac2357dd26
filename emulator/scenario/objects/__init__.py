"""Checks and completes the Kubernetes objects that users write, or dump from a cluster."""
