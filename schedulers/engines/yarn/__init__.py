"""Hierarchical queues, as in YARN's CapacityScheduler and in YuniKorn."""
