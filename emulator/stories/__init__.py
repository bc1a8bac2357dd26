"""Tells what befell a pod, a job or a node, from a result's tables. `teller.tell` is the way in."""
