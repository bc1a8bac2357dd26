"""How much of the GPUs is allocated, and why some are idle while pods wait."""
