"""The dashboard of a live cluster: what is wrong now, above the run's report so far. `assets/` keeps it up to date."""
