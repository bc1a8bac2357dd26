"""What a node would say if asked: metrics, stats, logs and cgroup files. Each is worked out only on request."""
