"""Results as HTML: the report of saved runs and sweeps, and the dashboard of a live cluster."""
