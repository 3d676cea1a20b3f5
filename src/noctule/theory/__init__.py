"""Mathematics that knows no simulator: functions of numbers."""
