"""The only code that imports Ray. It starts Ray in such a way that Ray contacts nothing but its own nodes."""
