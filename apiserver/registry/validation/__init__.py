"""The checks that several kinds share. Each takes a well-typed value with its defaults, and yields its problems."""
