"""The names by which faults and samples refer to the processes that are not components."""

API_SERVER, ETCD = "apiserver", "etcd"
