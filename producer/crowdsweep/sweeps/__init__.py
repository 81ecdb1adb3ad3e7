"""A sweep's course: finishing it, opening it again, and its result."""
