"""The queue and its passes: submission, priority, limits, the main pass, backfill, preemption and time slices."""
