"""Pods, nodes and volumes as parsed values, and the rules by which a pod fits a node."""
