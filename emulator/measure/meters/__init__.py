"""The meters, each of which gives one part of the result."""
