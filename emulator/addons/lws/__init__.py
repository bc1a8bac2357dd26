"""LeaderWorkerSet: replicas that each are a leader pod and its workers."""
