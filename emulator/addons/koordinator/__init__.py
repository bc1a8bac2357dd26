"""Koordinator's kinds, webhook, koordlet and Reservation controller. Its plugins are in the `kube` engine."""
