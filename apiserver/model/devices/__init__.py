"""Dynamic resource allocation: its parsed objects, CEL selectors and the allocator."""
