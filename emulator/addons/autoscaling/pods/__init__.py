"""The pod autoscalers: the HPA and the VPA, and the view of workloads that they share with KEDA."""
