"""Rules that start work when a matching series arrives."""
