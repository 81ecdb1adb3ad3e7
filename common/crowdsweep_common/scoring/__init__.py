"""From cluster labels to scores."""
