"""Runs a profile's plugins: the calls into them, the scan of the nodes, dry runs and the search for feasible nodes."""
