"""The head state, which every check reads: what is durable, and the writes accepted since."""
