"""DBSCAN, plain and compiled."""
