"""The verbs that change objects: create, update, patch, delete and evict."""
