"""Tracking of cine series, live streams and 4DCT motion models."""
