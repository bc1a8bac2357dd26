"""Starts an etcd, or checks the connection to an etcd that the user runs."""
