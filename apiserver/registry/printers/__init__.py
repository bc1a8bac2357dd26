"""The columns of `kubectl get`: what a column is, and the cells that several kinds share."""
