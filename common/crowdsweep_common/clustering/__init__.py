"""From marks to cluster labels."""
