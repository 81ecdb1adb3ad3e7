"""Points, boxes and circles, and the distance between two of a kind."""
