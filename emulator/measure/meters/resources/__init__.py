"""What pods requested and really used, and how that was shared."""
