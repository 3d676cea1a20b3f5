"""Noctule: a scheduler toolkit for the Batsim HPC simulator."""
