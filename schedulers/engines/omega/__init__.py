"""The scheduler of the Omega paper (Schwarzkopf et al., EuroSys 2013)."""
