"""The autoscaler's benchmarks. docs/reference/benchmarks.md gives their commands and results."""
