"""The columns of `kubectl get`, as upstream prints them."""
