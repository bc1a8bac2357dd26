"""`expect` lines: their grammar, their spelling and their evaluation."""
