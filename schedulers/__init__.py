"""The schedulers: the cell (a cache of nodes and pods), the scheduling loop, engines and concurrency models.

An engine (`engine.py`, `engines/`) decides what goes where. A concurrency model (`model.py`, `concurrency/`) decides
when a replica may decide, what it sees, and how it commits. `process/` runs the two together.
"""
