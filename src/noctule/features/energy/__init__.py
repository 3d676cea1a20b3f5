"""Energy in a run: the account, frequencies, idle shutdown, the power cap and variable capacity.

`hardware` says what nodes can draw and `nodes` follows what they do draw. `launcher` gives each
attempt its frequency and wakes its nodes, as `plan` has foreseen. Each other module is one agent.
"""
