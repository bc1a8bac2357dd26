"""`snapshot` and `record`, which read a real cluster into a file."""
