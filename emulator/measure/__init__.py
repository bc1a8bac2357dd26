"""The recorder, which follows a run, and the meters, which work out the run's result."""
