"""Node-pressure eviction, and the conditions that go with it."""
