"""Backing up a running installation, and restoring it into an empty one on either kind of database."""
