"""Work with upstream's own control plane: playing scenarios on it, and attaching emulated nodes to it."""
