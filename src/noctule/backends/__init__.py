"""What carries decisions out: the embedded engine, or Batsim over ZeroMQ."""
