"""An effort's end: its files, opening it again, and its result."""
