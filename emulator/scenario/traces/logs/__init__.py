"""Readers of job logs, a file for each format, and what they share."""
