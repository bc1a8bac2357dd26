"""KEDA 2.20: its kinds and their checks, its scalers, and the controllers of ScaledObjects and ScaledJobs."""
