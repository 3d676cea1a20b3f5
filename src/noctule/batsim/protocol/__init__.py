"""Batsim's messages to events, and decisions to messages. No sockets."""
