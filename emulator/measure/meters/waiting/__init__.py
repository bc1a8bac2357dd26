"""Where pods' time to start went."""
