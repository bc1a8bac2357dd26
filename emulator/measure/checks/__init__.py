"""Meters that look for what should not happen: broken invariants and rules, and runs that cannot end."""
