"""Queues, cohorts and what they hold: the state that admission decides from."""
