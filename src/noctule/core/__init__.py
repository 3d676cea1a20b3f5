"""The cluster's state, its plan, its timers and the order of one instant."""
