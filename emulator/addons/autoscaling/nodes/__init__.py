"""The node autoscalers: the Cluster Autoscaler and Karpenter."""
