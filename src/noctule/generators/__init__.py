"""Synthetic workloads and platforms."""

from noctule.generators.recipes import generate

__all__ = ["generate"]
