"""What can be read from a node: metrics, stats, logs and cgroup files. Each is worked out only on request."""
