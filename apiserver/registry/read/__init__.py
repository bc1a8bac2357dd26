"""The verbs that read the durable state (get, list and watch), and the cache that they read it from."""
