"""What the plugins know beside the cell: counts of pods, nominations, and objects of other kinds."""
