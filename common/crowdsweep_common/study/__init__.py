"""A study in memory, and as bytes."""
