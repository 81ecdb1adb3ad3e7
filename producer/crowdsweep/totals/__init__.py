"""`total`: how many objects there are, with an interval."""
