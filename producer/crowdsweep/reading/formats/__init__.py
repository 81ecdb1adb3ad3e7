"""Each file format as sheets of numbered rows. `tables` finds the header among them."""
