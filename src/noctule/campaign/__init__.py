"""Grids of runs: resuming, executors and statistics."""
