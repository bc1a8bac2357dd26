"""The Deployment controller, and the rules of a rollout."""
