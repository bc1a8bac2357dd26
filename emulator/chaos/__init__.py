"""Faults: what they strike, when, and with what effect. Each runtime supplies the control of its own processes."""
