"""Lets a scenario go on where it was when `schedlab up` starts again on the same stored cluster."""
