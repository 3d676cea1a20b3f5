"""Synthetic workloads and platforms."""
