"""The HPA, the VPA, KEDA, the Cluster Autoscaler and Karpenter. Each is loaded when a cluster first needs it."""
