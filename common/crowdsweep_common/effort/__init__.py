"""A study replayed with fewer viewers. docs/reference/effort.md states the method."""
