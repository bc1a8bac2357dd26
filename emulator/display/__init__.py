"""Answers as sentences and tables. The commands print them, and a notebook shows them."""
