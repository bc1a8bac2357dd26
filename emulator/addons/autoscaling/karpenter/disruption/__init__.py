"""The voluntary removal of nodes that are empty, drifted or underused."""
