"""Benchmarks. Each figure is a ratio of two measurements from the same run."""
