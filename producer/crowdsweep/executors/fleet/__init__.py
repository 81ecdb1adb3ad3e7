"""The producer's side of a fleet."""
