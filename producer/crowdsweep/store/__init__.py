"""The sweep folder, and the formats of what it holds."""
