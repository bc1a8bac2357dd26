"""`schedlab calibrate` and `schedlab verify`: forecasts fitted to a real cluster's metrics, and checked."""
