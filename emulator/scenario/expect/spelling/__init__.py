"""Finds the words in `expect` lines that no run of the scenario could match, so that no line holds through a typo."""
