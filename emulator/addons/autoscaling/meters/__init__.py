"""What a run's autoscaling cost, and how long demand went unserved."""
