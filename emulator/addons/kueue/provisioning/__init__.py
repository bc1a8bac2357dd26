"""The controllers of the admission checks that make ProvisioningRequests."""
