"""What producer and worker agree on, to meet in Redis."""
