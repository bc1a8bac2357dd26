"""What the benchmarks measure with: timed commands, a light client, and figures with bounds."""
