"""What acts before or after the policy: users, failures, power, the harvester."""
