"""The chance that the expert would have marked an object: learning it, checking it, and cutting on it."""
