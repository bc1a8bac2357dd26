"""Runs compose.yaml without a container engine, in Linux namespaces. The tests and a benchmark use it."""
