"""The controllers that keep Workloads in step with the Jobs and pods that they stand for."""
