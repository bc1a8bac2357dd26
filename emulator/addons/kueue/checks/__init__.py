"""Admission checks: their states in a Workload, and the controller of those that make ProvisioningRequests."""
