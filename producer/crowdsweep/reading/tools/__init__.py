"""What labelling tools write. An adapter for each gives looks and drawings, of which `tabulating` makes a table."""
