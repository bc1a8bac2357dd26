"""Reads the key `replay`: turns a recording or a SimKube trace into a first listing, acts and run times."""
