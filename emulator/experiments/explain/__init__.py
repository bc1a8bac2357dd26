"""`schedlab explain`: what a scheduler would do with a pod, or an autoscaler with a node."""
