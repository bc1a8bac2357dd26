"""The PyTorchJob of Kubeflow's Training Operator."""
