"""The long-running processes: worker, Flower, and a whole fleet on one machine."""
