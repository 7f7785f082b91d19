"""Calibration studies, and the operating point that an admin activates."""
