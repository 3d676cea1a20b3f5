"""Settings, and the one place that assembles a run."""
