"""Slurm's scheduler: whole jobs by priority, with backfill."""
