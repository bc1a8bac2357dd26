"""The Clock, and its two kinds: wall time, and virtual time that jumps from timer to timer."""
