"""What a job does while it runs: compute, transfer, checkpoint."""
