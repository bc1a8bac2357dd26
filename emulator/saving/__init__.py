"""What reaches `--out`: which files are schedlab's to replace, how a save is made whole, and what it withholds."""
