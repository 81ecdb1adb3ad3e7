"""Running a sweep: its folder, the two executors and the collector."""
