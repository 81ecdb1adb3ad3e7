"""A simulated study and its pictures, for the demo, the tests and the benchmarks."""
