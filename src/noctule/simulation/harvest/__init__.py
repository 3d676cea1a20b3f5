"""From the settings of `features/harvest.py` to a controller and its agents, or to advice."""
