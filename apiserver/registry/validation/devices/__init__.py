"""Checks of the kinds of resource.k8s.io, and of the fields by which a pod refers to them."""
