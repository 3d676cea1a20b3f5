"""Batsim's external events, by which nodes become unavailable and available."""
