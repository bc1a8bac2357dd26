"""Fake kubelets: they admit pods as real ones do, and run them as timers."""
