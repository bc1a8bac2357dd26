"""Kueue's scheduler: the admission cycle, the choice of flavors, and preemption."""
