"""Where combinations are evaluated: here, or on a fleet."""
