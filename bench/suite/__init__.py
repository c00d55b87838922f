"""Benchmarks of the real program. bench/README.md gives the method."""
