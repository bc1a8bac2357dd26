"""Lets a scenario resume where it stopped when `schedlab up` starts again on the same stored cluster."""
