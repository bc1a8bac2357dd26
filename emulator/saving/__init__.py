"""Saving to `--out`: which files schedlab may replace, how a save is made atomic, and which values it withholds."""
