"""The acceptance history and its trends."""
