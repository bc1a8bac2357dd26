"""The pod autoscalers: the HPA, the VPA and KEDA."""
