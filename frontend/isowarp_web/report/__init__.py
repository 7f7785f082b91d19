"""The PDF report of a result of any kind."""
