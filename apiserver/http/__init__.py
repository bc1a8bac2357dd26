"""The registry over HTTP: the standard Kubernetes paths, and the emulator's own beside them."""
