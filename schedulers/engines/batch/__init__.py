"""The pieces that the slurm, lsf and yarn engines are built from."""
