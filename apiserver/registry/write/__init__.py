"""Create, update, patch, delete and evict."""
