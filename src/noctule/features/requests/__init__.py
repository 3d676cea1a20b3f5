"""Stochastic jobs: the users who resubmit, their strategies, and speculative backfilling."""
