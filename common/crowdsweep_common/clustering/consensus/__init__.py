"""Consensus: clustering that knows who made each mark. docs/consensus.md states the method."""
