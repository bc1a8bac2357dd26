"""Runs that inject faults and then check that nothing was lost."""
