"""Replay with feedback: the session graph of a log, and the users who follow it."""
