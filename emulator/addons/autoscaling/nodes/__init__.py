"""The Cluster Autoscaler, and the cloud that it shares with Karpenter."""
