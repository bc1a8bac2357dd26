"""A relay, which stands between many clients and the API server. A front is a relay that serves the whole API."""
