"""One definition of each figure, for runs and reports alike."""
