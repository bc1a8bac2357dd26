"""The scheduling queue: the active queue, the backoff queue and the pool of unschedulable pods."""
