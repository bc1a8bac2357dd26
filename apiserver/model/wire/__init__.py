"""What the emulator's own clients and its API server agree on over HTTP."""
