"""The embedded simulator: clock, link sharing and energy."""
