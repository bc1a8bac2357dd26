"""JobSet: a group of Jobs that start, restart and end together."""
