"""The autoscaler's benchmarks. docs/scaling.md gives their commands and results."""
