"""Where the API server keeps its objects: in etcd, or in memory."""
