"""Tells people that their work is ready or has failed."""
