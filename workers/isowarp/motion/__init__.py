"""Motion models: an encoder from frames to a few numbers, and a linear Gaussian model of how those change."""
