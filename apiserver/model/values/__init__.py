"""Small values and their spellings: quantities, durations, names, selectors and curves."""
