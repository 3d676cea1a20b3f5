"""Failures, checkpoints and node stealing, and where they send node time."""
