"""Benchmarks, a module each with a `measure()`. `python -m loadtest.bench [NAME…]` runs them.

NAME is the module's own name, whichever folder it is in. The two at this level can also be run with other sizes.
"""
