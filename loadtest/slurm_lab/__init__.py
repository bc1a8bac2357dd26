"""Plays seeded job sets on a real Slurm on loopback, records what it decides, and replays them under our engine."""
