"""Starts an etcd, or checks the way to a user's own."""
