"""The meters of what pods requested and really used, and of how schedulers shared the cluster."""
