"""The components that play a scenario: they submit its jobs and follow its timeline."""
