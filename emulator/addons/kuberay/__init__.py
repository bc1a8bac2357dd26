"""KubeRay's RayJob and RayCluster. No Ray runs: only their pods are emulated."""
