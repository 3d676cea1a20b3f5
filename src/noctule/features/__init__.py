"""Each folder here is one feature, with its settings, agents, readers and figures."""
