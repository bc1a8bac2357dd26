"""The parts of locustfile.py. Locust patches the standard library, so only its own process imports it."""
