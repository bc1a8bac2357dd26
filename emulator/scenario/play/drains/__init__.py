"""The timeline's steps that take nodes out of service: `drain` and `replace`."""
