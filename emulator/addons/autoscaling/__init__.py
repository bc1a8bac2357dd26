"""HPA, VPA, KEDA, Cluster Autoscaler and Karpenter. Each is loaded when a cluster first has a use for it."""
