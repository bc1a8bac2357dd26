"""Sums over time, censored times, and confidence intervals."""
