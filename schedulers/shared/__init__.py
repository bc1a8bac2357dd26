"""The one history that the replicas of a virtual run share, and each replica's view of it."""
