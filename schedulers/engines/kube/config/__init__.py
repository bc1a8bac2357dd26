"""Reads a KubeSchedulerConfiguration."""
