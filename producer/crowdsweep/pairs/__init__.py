"""Pair counting between any two clusterings."""
