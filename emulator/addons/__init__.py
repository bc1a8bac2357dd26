"""Systems that are installed beside Kubernetes, a folder each."""
