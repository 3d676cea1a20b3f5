"""The embedded engine behind Batsim 4's protocol, for schedulers that were written for Batsim."""
