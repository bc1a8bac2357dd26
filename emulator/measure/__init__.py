"""The recorder, its meters, and the result that they make."""
