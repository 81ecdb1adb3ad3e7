"""Reading many rows at a time: a table is cut into batches, whose columns are checked and gathered."""
