"""The `omega` and `mapreduce` engines, from the Omega paper (Schwarzkopf et al., EuroSys 2013)."""
