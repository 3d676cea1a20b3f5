"""Batsim's protocols, the driver, the launcher, the drop-in server and the pybatsim bridges."""
