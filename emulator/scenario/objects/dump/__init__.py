"""Makes the dump of a real cluster into the first objects of a run, so that a cluster at rest stays at rest."""
