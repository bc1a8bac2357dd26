"""What the plugins know besides the cell: counts of pods, nominations, gangs, and objects of other kinds."""
