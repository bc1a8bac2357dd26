"""Comparisons of schedlab's figures with the real control plane's, with published ones, and between the two clocks."""
