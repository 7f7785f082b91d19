"""Jaganathan et al.'s networks for the point-to-plane solver, and their training without a single labelled X-ray."""
