"""What the slurm, lsf and yarn engines share: the job table, sessions, limits, preemption and reservations."""
