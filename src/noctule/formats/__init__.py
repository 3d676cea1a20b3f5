"""Readers and writers of workloads, platforms and results."""
