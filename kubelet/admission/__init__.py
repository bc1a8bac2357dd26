"""Whether a kubelet takes a pod, and whom it kills to make room for a critical one."""
