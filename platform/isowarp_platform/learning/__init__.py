"""Training jobs and the registry of trained models."""
