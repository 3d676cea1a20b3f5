"""Jobs that share a file system: their programs, their accounts and the trace of their rates."""
