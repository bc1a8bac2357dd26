"""`schedlab calibrate` fits a scenario to a real cluster's metrics, and `schedlab verify` checks its forecast."""
