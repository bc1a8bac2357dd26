"""The standard Kubernetes API: its paths, encodings, discovery and watches."""
