"""What a mark can be: a module for each shape, with all that is particular to it."""
