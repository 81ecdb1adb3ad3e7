"""Tables and catalogues in each format, and how files appear whole."""
