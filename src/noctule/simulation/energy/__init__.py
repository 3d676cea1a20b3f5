"""Setting up a run that accounts energy, and summing it up."""
