"""Reads users' files, and keeps each value's place so that an error can name the file and the line."""
