"""Consensus: clustering that knows who made each mark. docs/reference/consensus.md states the method."""
