"""HDBSCAN, plain and compiled."""
