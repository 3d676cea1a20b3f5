"""What runs jobs in this process: delays, programs of phases, and the engine."""
