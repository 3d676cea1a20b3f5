"""From the settings of `features/io.py` to a runner, a file system and a strategy."""
