"""Faults and loads for the workers, each on a throw-away installation with real processes."""
