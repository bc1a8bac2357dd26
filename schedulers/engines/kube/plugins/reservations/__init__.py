"""Koordinator's Reservation plugin, which keeps room on nodes for pods that have yet to come."""
